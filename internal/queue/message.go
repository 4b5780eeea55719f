package queue

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/util/validation"
)

// The streams, and the prefixes of subjects. Each subject goes on with <component>.<namespace>.
const (
	WorkStream    = "NSONBOARD"
	FailureStream = "NSONBOARD_FAILURES"

	workPrefix    = "nsonboard.work."
	failurePrefix = "nsonboard.failure."
	reportPrefix  = "nsonboard.report."

	typePrefix  = "dev.nsonboard."
	failureType = typePrefix + "failure"
)

// maxMessageBytes is the size past which a message or a report is refused.
const maxMessageBytes = 256 << 10

// Key names a part.
type Key struct {
	Component string `json:"component"`
	Namespace string `json:"namespace"`
}

func (k Key) String() string { return k.Namespace + "/" + k.Component }

// subject checks the names first: admission sees names that validation will refuse.
func (k Key) subject(prefix string) (string, error) {
	for _, name := range []string{k.Component, k.Namespace} {
		if len(validation.IsDNS1123Label(name)) > 0 {
			return "", fmt.Errorf("%q is not a DNS label", name)
		}
	}
	return prefix + k.Component + "." + k.Namespace, nil
}

func keyOf(subject, prefix string) Key {
	component, namespace, _ := strings.Cut(strings.TrimPrefix(subject, prefix), ".")
	return Key{Component: component, Namespace: namespace}
}

// Action is what a message asks for.
type Action string

// The actions. A message's CloudEvent type is dev.nsonboard.<action>.
const (
	Provision Action = "provision"
	Remove    Action = "remove"
)

// Trigger says why a message was published.
type Trigger string

// The triggers.
const (
	TriggerAdmission Trigger = "admission"
	TriggerNamespace Trigger = "namespace"
	TriggerComponent Trigger = "component"
	TriggerLookup    Trigger = "lookup"
	TriggerSource    Trigger = "source"
	TriggerTime      Trigger = "time"
	TriggerDrift     Trigger = "drift"
	TriggerCheck     Trigger = "check"
	TriggerSweep     Trigger = "sweep"
	TriggerRetry     Trigger = "retry"
)

// Work asks a durable to see to one part. It is a hint: Kubernetes holds the truth.
type Work struct {
	Key
	Action  Action  `json:"-"`
	Trigger Trigger `json:"trigger"`
	// UID is empty in a message from admission, where a new namespace has none yet.
	UID          string `json:"uid,omitempty"`
	OnboardingID string `json:"onboardingId,omitempty"`
	// Hash and Params are for an external subscriber, whose Report repeats UID and Hash.
	Hash   string            `json:"hash,omitempty"`
	Params map[string]string `json:"params,omitempty"`
	// ResourceVersion is the Namespace's, so that a subscriber can tell that its watch lags. It is empty if the Namespace is gone.
	ResourceVersion string `json:"resourceVersion,omitempty"`
}

// Failure says why a part is being redelivered, since a NAK cannot.
type Failure struct {
	Key
	Attempt int    `json:"attempt,omitempty"`
	RetryIn string `json:"retryIn,omitempty"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// CloudEvent is the JSON form of CloudEvents 1.0.
type CloudEvent[T any] struct {
	SpecVersion string    `json:"specversion"`
	ID          string    `json:"id"`
	Source      string    `json:"source"`
	Type        string    `json:"type"`
	Subject     string    `json:"subject"`
	Time        time.Time `json:"time"`
	Data        T         `json:"data"`
}

// NewEvent returns an event about a namespace, with a new id.
func NewEvent[T any](eventType, namespace string, data T) CloudEvent[T] {
	return CloudEvent[T]{
		SpecVersion: "1.0", ID: string(uuid.NewUUID()), Source: "nsonboard", Type: eventType,
		Subject: namespace, Time: time.Now().UTC().Truncate(time.Millisecond), Data: data,
	}
}

// encode indents, and leaves <, > and & as they are, for whoever reads with the NATS CLI.
func encode[T any](event CloudEvent[T]) ([]byte, error) {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(event); err != nil {
		return nil, fmt.Errorf("encode the event: %w", err)
	}
	return []byte(text.String()), nil
}

// Reasons for which a message is refused.
const (
	Malformed   = "Malformed"
	Oversized   = "Oversized"
	UnknownType = "UnknownType"
)

// BadMessageError is a message that no retry can make sense of.
type BadMessageError struct {
	Reason string
	Detail string
}

func (e *BadMessageError) Error() string { return e.Reason + ": " + e.Detail }

func decodeInto[T any](data []byte, into *T) error {
	if len(data) > maxMessageBytes {
		return &BadMessageError{Oversized, fmt.Sprintf("%d bytes, and the limit is %d", len(data), maxMessageBytes)}
	}
	if err := json.Unmarshal(data, into); err != nil {
		return &BadMessageError{Malformed, err.Error()}
	}
	return nil
}

// decodeWork returns the subject's Key even with an error.
func decodeWork(subject string, data []byte) (Work, error) {
	key := keyOf(subject, workPrefix)
	var event CloudEvent[Work]
	if err := decodeInto(data, &event); err != nil {
		return Work{Key: key}, err
	}
	if _, err := key.subject(workPrefix); err != nil {
		return Work{Key: key}, &BadMessageError{Malformed, "in the subject, " + err.Error()}
	}
	work := event.Data
	switch {
	case event.SpecVersion != "1.0":
		return Work{Key: key}, &BadMessageError{Malformed, "not a CloudEvent of specversion 1.0"}
	case event.Type != typePrefix+string(Provision) && event.Type != typePrefix+string(Remove):
		return Work{Key: key}, &BadMessageError{UnknownType, fmt.Sprintf("the type is %.80q", event.Type)}
	case work.Key != key:
		return Work{Key: key}, &BadMessageError{Malformed, "data.component and data.namespace differ from the subject"}
	}
	work.Action = Action(strings.TrimPrefix(event.Type, typePrefix))
	return work, nil
}
