package kube

import (
	"errors"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// withoutObject rewords the API server's refusal of a merge patch that it cannot
// decode. That quotes the whole patched object, which may be someone's Secret.
func withoutObject(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || refusal.ErrStatus.Details == nil {
		return err
	}
	for _, c := range refusal.ErrStatus.Details.Causes {
		if c.Field != "patch" {
			continue
		}
		status := refusal.ErrStatus
		status.Details, status.Message = nil, "the patched object is invalid"
		text := strings.TrimPrefix(c.Message, "Invalid value: ")
		if object, quoteErr := strconv.QuotedPrefix(text); quoteErr == nil {
			status.Message += text[len(object):]
		}
		return &apierrors.StatusError{ErrStatus: status}
	}
	return err
}
