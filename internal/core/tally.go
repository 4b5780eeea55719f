package core

import (
	"cmp"
	"maps"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// sampleSize bounds each list in a Component's status.
const sampleSize = 10

// tally sums up a Component's parts, in any order.
type tally struct {
	counts v1alpha1.NamespaceCounts
	// refused counts the parts that failed for a missing right.
	refused int32

	failures []v1alpha1.Failure
	rules    map[string]rbacv1.PolicyRule
}

// add counts one part. The stored rules stand in for those of a part that has yet to run in this process.
func (t *tally) add(p *part, stored []rbacv1.PolicyRule) {
	namespace, part := p.namespace.name, p.status
	t.counts.Total++
	switch part.Phase {
	case v1alpha1.PhaseActive:
		t.counts.Active++
	case v1alpha1.PhasePending:
		t.counts.Pending++
	case v1alpha1.PhaseRemoving:
		t.counts.Removing++
	case v1alpha1.PhaseFailed:
		t.counts.Failed++
		at, _ := slices.BinarySearchFunc(t.failures, namespace, func(f v1alpha1.Failure, name string) int { return cmp.Compare(f.Namespace, name) })
		t.failures = slices.Insert(t.failures, at, v1alpha1.Failure{Namespace: namespace, Reason: part.Reason, Message: part.Message})
		t.failures = t.failures[:min(len(t.failures), sampleSize)]
		if part.Reason == v1alpha1.ReasonMissingRights {
			t.refused++
			if t.addRules(p.missingRules); p.missingRules == nil {
				t.addRules(stored)
			}
		}
	}
}

func rulesIn(err error) (rules []rbacv1.PolicyRule) {
	for _, missing := range cause.MissingRights(err) {
		rules = append(rules, missing.Rule)
	}
	return rules
}

func (t *tally) addRules(rules []rbacv1.PolicyRule) {
	if t.rules == nil {
		t.rules = map[string]rbacv1.PolicyRule{}
	}
	for _, rule := range rules {
		t.rules[cause.FormatRule(rule)] = rule
	}
}

// missingRules returns the first of the distinct rules, in a stable order.
func (t *tally) missingRules() []rbacv1.PolicyRule {
	var rules []rbacv1.PolicyRule
	for _, text := range slices.Sorted(maps.Keys(t.rules)) {
		rules = append(rules, t.rules[text])
	}
	return rules[:min(len(rules), sampleSize)]
}

// Stuck counts the parts that the platform team may have to see to.
type Stuck struct {
	// Failed leaves out those that are their tenants' fault, unless several fail and none works.
	Failed, Waiting, Paused, Expired int
}

func (c *component) backlog() (backlog int, stuck Stuck) {
	for p := range c.parts() {
		switch failed := p.is(v1alpha1.PhaseFailed); {
		case failed && (p.tenantsFault || p.status.Reason == v1alpha1.ReasonInvalidParameter):
			backlog++
		case failed:
			backlog, stuck.Failed = backlog+1, stuck.Failed+1
		case p.inProgress() || (p.untried && p.isBusy()):
			backlog, stuck.Waiting = backlog+1, stuck.Waiting+1
		}
		if p.goal.reason == v1alpha1.ReasonPaused || p.goal.reason == v1alpha1.ReasonSuspended {
			stuck.Paused++
		}
		if p.keepsException() {
			stuck.Expired++
		}
	}
	if counts := c.object.Status.Namespaces; counts.Failed > 1 && counts.Failed == counts.Total {
		stuck.Failed = int(counts.Failed)
	}
	return backlog, stuck
}
