package cause

import (
	"fmt"
	"regexp"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const ruleLead = "add the rule "

var (
	refusal     = regexp.MustCompile(`cannot (\w+) resource "([^"]+)" in API group "([^"]*)"`)
	refusedName = regexp.MustCompile(`"([^"]+)" is forbidden`)
	ruleInText  = regexp.MustCompile(ruleLead + `(\{[^{}]*\})`)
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

// Needs marks err as one that the rule would end.
func Needs(err error, rule rbacv1.PolicyRule) error {
	return New(v1alpha1.ReasonMissingRights, fmt.Errorf("%w; %s%s", err, ruleLead, FormatRule(rule)))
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

// RulesIn finds the rules that Needs put into a message. Messages are stored,
// so the Component's status names the same rules after a restart.
func RulesIn(message string) []string {
	var rules []string
	for _, found := range ruleInText.FindAllStringSubmatch(message, -1) {
		rules = append(rules, found[1])
	}
	return rules
}

// ParseRule reads what FormatRule wrote.
func ParseRule(text string) (rbacv1.PolicyRule, bool) {
	var rule rbacv1.PolicyRule
	err := yaml.UnmarshalStrict([]byte(text), &rule)
	return rule, err == nil
}
