package status

import (
	"cmp"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// SampleSize bounds each list in a Component's status.
const SampleSize = 10

// Tally sums up a Component's parts, in any order.
type Tally struct {
	Counts v1alpha1.NamespaceCounts
	// Refused counts the parts that failed for a missing right.
	Refused int32

	failures []v1alpha1.Failure
	rules    map[string]rbacv1.PolicyRule
}

// Add counts one part.
func (t *Tally) Add(namespace string, part marks.Part) {
	t.Counts.Total++
	switch part.Phase {
	case v1alpha1.PhaseActive:
		t.Counts.Active++
	case v1alpha1.PhasePending:
		t.Counts.Pending++
	case v1alpha1.PhaseRemoving:
		t.Counts.Removing++
	case v1alpha1.PhaseFailed:
		t.Counts.Failed++
		at, _ := slices.BinarySearchFunc(t.failures, namespace, func(f v1alpha1.Failure, name string) int { return cmp.Compare(f.Namespace, name) })
		t.failures = slices.Insert(t.failures, at, v1alpha1.Failure{Namespace: namespace, Reason: part.Reason, Message: part.Message})
		t.failures = t.failures[:min(len(t.failures), SampleSize)]
		if part.Reason == cause.MissingRights {
			t.Refused++
			t.AddRules(part.Message)
		}
	}
}

// AddRules notes the rules that a message asks for.
func (t *Tally) AddRules(message string) {
	if t.rules == nil {
		t.rules = map[string]rbacv1.PolicyRule{}
	}
	for _, text := range cause.RulesIn(message) {
		if _, known := t.rules[text]; !known {
			if rule, ok := cause.ParseRule(text); ok {
				t.rules[text] = rule
			}
		}
	}
}

// Failures returns the first failures by namespace.
func (t *Tally) Failures() []v1alpha1.Failure { return t.failures }

// MissingRules returns the first of the distinct rules, in a stable order.
func (t *Tally) MissingRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, text := range slices.Sorted(maps.Keys(t.rules)) {
		rules = append(rules, t.rules[text])
	}
	return rules[:min(len(rules), SampleSize)]
}
