// Package cause turns an error into the reason and message that a failed part shows.
package cause

import (
	"context"
	"errors"
	"net"
	"regexp"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// MaxMessage is the most bytes of an error's text that a part shows.
const MaxMessage = 1024

// Error is an error that knows its reason.
type Error struct {
	Reason string
	// RetryAfter is the least delay before the next attempt.
	RetryAfter time.Duration
	Blame      Blame
	Err        error
}

// Blame names someone other than the part's own spec as the cause of an error.
type Blame uint8

const (
	// Tenant has tied up an object of ours. That says nothing of a revision, so it halts no rollout.
	Tenant Blame = iota + 1
	// Rival is another Component that has the object. Its own edit may be on its way.
	Rival
	// TenantInput is a value or an object of the tenant's that the part can't use. A new revision may be why.
	TenantInput
)

// BlameOf returns who is behind all of err, if anyone.
func BlameOf(err error) Blame {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Blame
	}
	return 0
}

func (e *Error) Error() string { return e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// New gives err a reason.
func New(reason string, err error) error { return &Error{Reason: reason, Err: err} }

// Reason classifies err.
func Reason(err error) string {
	if known, ok := errors.AsType[*Error](err); ok {
		return known.Reason
	}
	_, network := errors.AsType[net.Error](err)
	switch {
	case meta.IsNoMatchError(err):
		return v1alpha1.ReasonUnknownKind
	case deniedByAdmission(err), apierrors.IsForbidden(err):
		return v1alpha1.ReasonDenied
	case apierrors.IsInvalid(err), apierrors.IsBadRequest(err), apierrors.IsRequestEntityTooLargeError(err),
		undecodable.MatchString(err.Error()):
		return v1alpha1.ReasonInvalidObject
	case apierrors.IsConflict(err), apierrors.IsAlreadyExists(err):
		return v1alpha1.ReasonConflict
	case errors.Is(err, context.DeadlineExceeded), apierrors.IsTimeout(err), apierrors.IsServerTimeout(err):
		return v1alpha1.ReasonTimeout
	case network, apierrors.IsServiceUnavailable(err), apierrors.IsTooManyRequests(err), apierrors.IsInternalError(err):
		return v1alpha1.ReasonAPIUnavailable
	default:
		return v1alpha1.ReasonError
	}
}

// An apply with an unknown field, or a value that its type cannot take, gets a 500.
var undecodable = regexp.MustCompile(`failed to (create typed patch object|convert new object)`)

// Admission picks its own status code, so only the text tells.
func deniedByAdmission(err error) bool {
	text := err.Error()
	return strings.Contains(text, "denied the request") || strings.Contains(text, "denied request")
}

// RetryAfter returns the least delay that err asks for.
func RetryAfter(err error) time.Duration {
	if known, ok := errors.AsType[*Error](err); ok && known.RetryAfter > 0 {
		return known.RetryAfter
	}
	seconds, _ := apierrors.SuggestsClientDelay(err)
	return time.Duration(seconds) * time.Second
}

// Message returns text on one line, cut in the middle if it is too long,
// since the object is named at its start and the cause at its end.
func Message(text string) string { return shorten(strings.Join(strings.Fields(text), " "), MaxMessage) }

func shorten(text string, most int) string {
	if half := (most - len(" … ")) / 2; len(text) > most {
		text = text[:half] + " … " + text[len(text)-half:]
	}
	return strings.ToValidUTF8(text, "")
}

// Brief shortens a user's text that an error quotes.
func Brief(text string) string {
	const most = 80
	if len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most], "") + "…"
}

// ephemeral matches ports, request ids and times.
var ephemeral = regexp.MustCompile(`[0-9a-f]{8}[0-9a-f-]*|[0-9][0-9:.TZ-]{3,}`)

// WithoutIDs returns what stays the same of a message when its error repeats itself.
func WithoutIDs(message string) string { return ephemeral.ReplaceAllString(message, "") }
