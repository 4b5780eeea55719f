package cause

import (
	"regexp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var (
	refusal     = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)
	refusedName = regexp.MustCompile(`"([^"]+)" is forbidden`)
)

// WithRule adds to an RBAC refusal the rule that would end it: one with the
// verbs given, and confined to the names given. Other errors pass unchanged.
func WithRule(err error, verbs []string, names ...string) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	found := refusal.FindStringSubmatch(err.Error())
	if found == nil {
		return err
	}
	if found[1] == "impersonate" {
		verbs, names = []string{"impersonate"}, nil
		if name := refusedName.FindStringSubmatch(err.Error()); name != nil {
			names = name[1:]
		}
	}
	return Needs(err, rbacv1.PolicyRule{APIGroups: found[3:4], Resources: found[2:3], Verbs: verbs, ResourceNames: names})
}

// MissingRightError is a refusal that an RBAC rule would end.
type MissingRightError struct {
	Rule rbacv1.PolicyRule
	// Instead holds rules that would end it too, if there are any.
	Instead []rbacv1.PolicyRule
	// Namespace is where it takes the rule, or empty for everywhere.
	Namespace string
	err       error
}

func (e *MissingRightError) Error() string {
	return e.err.Error() + "; add the rule " + FormatRule(e.Rule)
}
func (e *MissingRightError) Unwrap() error { return e.err }

// Needs marks err as one that the rule would end.
func Needs(err error, rule rbacv1.PolicyRule, instead ...rbacv1.PolicyRule) error {
	return New(v1alpha1.ReasonMissingRights, &MissingRightError{Rule: rule, Instead: instead, err: err})
}

// InNamespace notes where the rights that err lacks are needed.
func InNamespace(namespace string, err error) error {
	for _, missing := range MissingRights(err) {
		missing.Namespace = namespace
	}
	return err
}

// MissingRights returns all that err holds, however it is wrapped or joined.
func MissingRights(err error) (missing []*MissingRightError) {
	switch e := err.(type) { //nolint:errorlint // this is the walk down the tree
	case *MissingRightError:
		return append(MissingRights(e.err), e)
	case interface{ Unwrap() error }:
		return MissingRights(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			missing = append(missing, MissingRights(inner)...)
		}
	}
	return missing
}

// RoleRule allows a verb, such as bind, on one Role or ClusterRole.
func RoleRule(verb, kind, name string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{
		APIGroups: []string{rbacv1.GroupName}, Resources: []string{strings.ToLower(kind) + "s"},
		ResourceNames: []string{name}, Verbs: []string{verb},
	}
}

// FormatRule writes a rule as one line of YAML.
func FormatRule(rule rbacv1.PolicyRule) string {
	list := func(items []string) string { return `["` + strings.Join(items, `", "`) + `"]` }
	text := "{apiGroups: " + list(rule.APIGroups) + ", resources: " + list(rule.Resources)
	if len(rule.ResourceNames) > 0 {
		text += ", resourceNames: " + list(rule.ResourceNames)
	}
	return text + ", verbs: " + list(rule.Verbs) + "}"
}
