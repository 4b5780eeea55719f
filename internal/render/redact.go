package render

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Tenants read a part's errors. So whatever is said of a Secret passes through this file on its way out:
// out of Compile, out of Render and Ready, or out of the API server.

var errHidden = errors.New("its expression is at fault (the cause is hidden, since it may quote the Secret)")

// shortestSecret is the length from which a Secret's value is cut out of an error. Shorter ones match by chance.
const shortestSecret = 4

// redactFaults takes a Secret's expressions out of the errors of its compilation.
func redactFaults(kind schema.GroupKind, faults field.ErrorList) field.ErrorList {
	for _, fault := range faults {
		if kind != secretKind || fault.Origin == "" {
			continue
		}
		if fault.BadValue = (field.OmitValueType{}); fault.Origin == originCEL {
			fault.Detail = errHidden.Error() + "; " + HowToEscape
		}
	}
	return faults
}

// redactExpression takes a Secret's expression out of the error of its evaluation.
func redactExpression(kind schema.GroupKind, err error) error {
	fault, hasPath := errors.AsType[*FieldError](err)
	if quoting, quotes := errors.AsType[*expressionError](err); kind == secretKind && hasPath && quotes {
		return &FieldError{fault.Path, quoting.unquoted}
	}
	return err
}

// redactedError has other words than the error that it wraps.
type redactedError struct {
	text string
	err  error
}

func (e *redactedError) Error() string { return e.text }
func (e *redactedError) Unwrap() error { return e.err }

// Redact cuts a Secret's values out of an error about it, since an admission webhook may quote them.
func Redact(err error, object *unstructured.Unstructured) error {
	if err == nil || object.GroupVersionKind().GroupKind() != secretKind {
		return err
	}
	text := err.Error()
	data, _ := object.Object["data"].(map[string]any)
	for _, value := range data {
		encoded := fmt.Sprint(value)
		forms := []string{encoded}
		if plain, err := base64.StdEncoding.DecodeString(encoded); err == nil {
			forms = append(forms, strings.TrimSpace(string(plain)))
		}
		for _, form := range forms {
			if len(form) >= shortestSecret {
				text = strings.ReplaceAll(text, form, "[redacted]")
			}
		}
	}
	return &redactedError{text: text, err: err}
}
