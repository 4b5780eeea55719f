package apply

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// explain rewords the refusals that mislead, or lack the field or the remedy.
func explain(err error, o render.Object) error {
	switch err = NameField(err, o.Content); {
	case err == nil || !render.IsRBAC(o.Ref.Kind):
		return err
	case render.IsBinding(o.Ref.Kind):
		err = explainBinding(err, o.Content)
	case apierrors.IsForbidden(err):
		err = explainRole(err, o.Ref)
	}
	return err
}

// NameField has the field named in the refusal of a value that can't be decoded, such as the quantity 4GB.
func NameField(err error, content *unstructured.Unstructured) error {
	if err != nil && cause.Reason(err) == v1alpha1.ReasonInvalidObject {
		if _, named := fields.Undecodable(content); named != nil {
			return cause.New(v1alpha1.ReasonInvalidObject, named)
		}
	}
	return err
}

var (
	// RBAC lists the rights that a role would give and its writer lacks, only in words.
	notHeld = regexp.MustCompile(`\{APIGroups:\[(.*?)], Resources:\[(.*?)], (?:ResourceNames:\[(.*?)], )?Verbs:\[(.*?)]}`)
	quoted  = regexp.MustCompile(`"([^"]*)"`)
)

// rulesNotHeld returns those rights, with one rule for all resources that are alike otherwise.
func rulesNotHeld(err error) (rules []rbacv1.PolicyRule) {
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
	for _, key := range slices.SortedFunc(maps.Keys(resources), func(a, b [3]string) int { return slices.Compare(a[:], b[:]) }) {
		slices.Sort(resources[key])
		rules = append(rules, rbacv1.PolicyRule{APIGroups: list(key[0]), Resources: resources[key], ResourceNames: list(key[1]), Verbs: list(key[2])})
	}
	return rules
}

// explainRole asks for the very rights that the role gives. Escalate would do too, but it lets a role give anything.
func explainRole(err error, ref render.Ref) error {
	explained, escalate := errors.New("forbidden to grant more than the account holds"), cause.RoleRule("escalate", ref.Kind.Kind, ref.Name)
	switch rules, text := rulesNotHeld(err), err.Error(); {
	case len(rules) > 0:
		for _, rule := range rules {
			explained = cause.Needs(explained, rule, escalate)
		}
	case strings.Contains(text, "not currently held"), strings.Contains(text, "to use the aggregationRule"): // it gives URLs, or whatever others label
		explained = cause.Needs(explained, escalate)
	default:
		return err
	}
	return cause.InNamespace(ref.Namespace, explained)
}

func explainBinding(err error, binding *unstructured.Unstructured) error {
	role, _ := binding.Object["roleRef"].(map[string]any)
	kind, _ := role["kind"].(string)
	name, _ := role["name"].(string)
	switch bind := cause.RoleRule("bind", kind, name); {
	case apierrors.IsForbidden(err) && strings.Contains(err.Error(), "not currently held"):
		err = cause.Needs(fmt.Errorf("forbidden to bind %s %s", kind, name), bind, rulesNotHeld(err)...)
	case apierrors.IsNotFound(err) && !NamespaceGone(err):
		err = cause.Needs(fmt.Errorf("%s %s does not exist, and the account may not bind it ahead of time", kind, name), bind)
	default:
		return err
	}
	return cause.InNamespace(binding.GetNamespace(), err)
}

// NamespaceGone reports whether a write has failed because the object's namespace is terminating or missing.
func NamespaceGone(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	missing := ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil && status.ErrStatus.Details.Kind == "namespaces"
	return missing || apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}
