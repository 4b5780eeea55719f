package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
)

// shortestSecret is the length from which a Secret's value is cut out of an error. Shorter ones match by chance.
const shortestSecret = 4

// explain rewords the API server's errors that mislead, lack the remedy, or say too much.
func explain(err error, o render.Object) error {
	err = Redact(err, o.Content)
	if isBinding(o) {
		err = explainBinding(err, o.Content)
	}
	if onlyImmutableFields(err) && !recreates(o) {
		return fmt.Errorf("%w (with recreate: true, and without prune: false, it would be deleted and made again)", err)
	}
	return err
}

func explainBinding(err error, binding *unstructured.Unstructured) error {
	role, _ := binding.Object["roleRef"].(map[string]any)
	kind, _ := role["kind"].(string)
	name, _ := role["name"].(string)
	bind := rbacv1.PolicyRule{
		APIGroups: []string{rbacv1.GroupName}, Resources: []string{strings.ToLower(kind) + "s"},
		ResourceNames: []string{name}, Verbs: []string{"bind"},
	}
	switch {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "not currently held"):
		return cause.Needs(fmt.Errorf("forbidden to bind %s %s", kind, name), bind)
	case apierrors.IsNotFound(err) && !NamespaceGone(err, binding.GetNamespace()):
		return cause.Needs(fmt.Errorf("%s %s does not exist; create it, or to bind it all the same", kind, name), bind)
	default:
		return err
	}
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
	if object.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Secret"}) {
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

// NamespaceGone reports whether err says that a namespace is terminating or missing.
func NamespaceGone(err error, namespace string) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || status.ErrStatus.Details == nil {
		return false
	}
	details := status.ErrStatus.Details
	for _, c := range details.Causes {
		if c.Type == "NamespaceTerminating" && strings.Contains(c.Message, " "+namespace+" ") {
			return true
		}
	}
	return apierrors.IsNotFound(err) && details.Kind == "namespaces" && details.Name == namespace
}
