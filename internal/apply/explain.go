package apply

import (
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/render"
)

// shortestSecret is the length from which a Secret's value is cut out of an error. Shorter ones match by chance.
const shortestSecret = 4

// explain rewords the API server's errors that mislead, lack the remedy, or say too much.
func explain(err error, o render.Object) error {
	err = Redact(err, o.Content)
	switch {
	case isBinding(o):
		err = explainBinding(err, o.Content)
	case o.Ref.Kind.Group == rbacv1.GroupName && apierrors.IsForbidden(err):
		err = explainRole(err, o.Ref)
	}
	switch {
	case !fields.OnlyImmutable(err) || recreates(o):
		return err
	case render.HoldsData(o.Ref.Kind):
		return fmt.Errorf("%w (it holds data, so it is not made again: revert the field, or give the new object another name)", err)
	default:
		return fmt.Errorf("%w (with recreate: true, and without prune: false, it would be deleted and made again)", err)
	}
}

var (
	// RBAC lists the rights that a role would give and its writer lacks, only in words.
	notHeld = regexp.MustCompile(`\{APIGroups:\[(.*?)], Resources:\[(.*?)], (?:ResourceNames:\[(.*?)], )?Verbs:\[(.*?)]}`)
	quoted  = regexp.MustCompile(`"([^"]*)"`)
)

// explainRole asks for the very rights that the role gives. Escalate would do too, but it lets a role give anything.
func explainRole(err error, ref render.Ref) error {
	list := func(text string) (items []string) {
		for _, found := range quoted.FindAllStringSubmatch(text, -1) {
			items = append(items, found[1])
		}
		return items
	}
	resources := map[[3]string][]string{} // by group, names and verbs
	for _, found := range notHeld.FindAllStringSubmatch(err.Error(), -1) {
		key := [3]string{found[1], found[3], found[4]}
		resources[key] = append(resources[key], list(found[2])...)
	}
	explained := errors.New("forbidden to grant more than the account holds")
	for _, key := range slices.SortedFunc(maps.Keys(resources), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		slices.Sort(resources[key])
		explained = cause.Needs(explained, rbacv1.PolicyRule{APIGroups: list(key[0]), Resources: resources[key], ResourceNames: list(key[1]), Verbs: list(key[2])})
	}
	switch text := err.Error(); {
	case len(resources) > 0:
		return explained
	case strings.Contains(text, "not currently held"), strings.Contains(text, "to use the aggregationRule"): // it gives URLs, or whatever others label
		return cause.Needs(explained, rbacv1.PolicyRule{
			APIGroups: []string{rbacv1.GroupName}, Resources: []string{"clusterroles"}, ResourceNames: []string{ref.Name}, Verbs: []string{"escalate"},
		})
	default:
		return err
	}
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
