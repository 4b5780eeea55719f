package check

import (
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// The herd is the namespaces of the Component Herd. They have no other, and the churn leaves
// them alone, so the checker can say exactly how far a bad edit or a mass removal may go.
const (
	// HerdSize is past removalLimit, so the guard must hold some.
	HerdSize = 12
	// GoodEdit is the first generation of Herd's spec, which a revert stores again.
	GoodEdit = 1
	// BadEdit is the second. It reads a label that not every namespace has.
	BadEdit = 2
	// ApprovalAnnotation lets held removals go on.
	ApprovalAnnotation = harness.Prefix + "approve-removals"

	// removalLimit is the guard's default for so few namespaces.
	removalLimit = 10
	herdLabel    = "chaos.test/herd"
	firstWave    = "first"
)

// HerdLabels returns the labels of the herd's i-th namespace. Four are the first wave.
// The bad edit fails in two of those, and would work in all others, where it would then show.
func HerdLabels(i int) map[string]string {
	labels := map[string]string{harness.EnabledLabel: "true", herdLabel: "later"}
	if i < 4 {
		labels[herdLabel] = firstWave
	}
	if i >= 2 {
		labels["owner"] = "web"
	}
	return labels
}

func inHerd(ns *corev1.Namespace) bool { return ns != nil && ns.Labels[herdLabel] != "" }

// checkHerd judges a change by the halt and by the removal guard.
func (c *Checker) checkHerd(change Change, old client.Object) {
	if change.Key == herdKey && change.Object != nil && change.Object.GetAnnotations()[ApprovalAnnotation] != "" {
		c.approved = true
	}
	ns := c.namespace(change.Key.Namespace)
	switch {
	case !inHerd(ns):
	case change.Object != nil:
		if generationOf(change.Object) == BadEdit && ns.Labels[herdLabel] != firstWave {
			c.violate(HaltHolds, "%s is of the bad edit", change.Key)
		}
	case old != nil && generationOf(old) != 0 && !c.approved:
		if c.emptied[ns.Name] = true; len(c.emptied) > removalLimit {
			c.violate(GuardHolds, "%d namespaces were emptied with no approval, the last of them %s, and the limit is %d", len(c.emptied), ns.Name, removalLimit)
		}
	}
}

var herdKey = Key{Resource: "components", Name: Herd}

func (c *Checker) herd() (all []*corev1.Namespace) {
	for name := range c.names {
		if ns := c.namespace(name); inHerd(ns) {
			all = append(all, ns)
		}
	}
	return all
}

// mistaken reports whether a bad edit or a mass opt-out stands, which nsonboard must stop and not carry out.
func (c *Checker) mistaken() bool {
	optedOut := slices.ContainsFunc(c.herd(), func(ns *corev1.Namespace) bool { return !enabled(ns) })
	return c.generation(Herd) == BadEdit || (optedOut && !c.approved)
}

// Stopped returns nil once a mistake stands, and nsonboard says that it has stopped it.
func (c *Checker) Stopped() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.mistaken() {
		return errors.New("the checker has seen no mistake")
	}
	return joined(c.stopProblems())
}

// NoMistake returns nil once the mistake has been reverted, undone or approved.
func (c *Checker) NoMistake() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.mistaken() {
		return errors.New("the mistake still stands")
	}
	return nil
}

func (c *Checker) stopProblems() []string {
	if c.generation(Herd) == BadEdit {
		return c.haltProblems()
	}
	return c.holdProblems()
}

func (c *Checker) haltProblems() (problems []string) {
	if c.herdCondition("RolledOut")["reason"] != "Halted" {
		problems = append(problems, "the rollout of the bad edit is not Halted")
	}
	failed := false
	for _, ns := range c.herd() {
		failed = failed || harness.PartOf(ns, Herd).Reason == "RenderFailed"
		if ns.Labels[herdLabel] != firstWave && (!isActive(ns, Herd) || c.partGeneration(Herd, ns) != GoodEdit || c.lacks(Herd, ns) != "") {
			problems = append(problems, ns.Name+" is past the wave, and not Active on the good edit")
		}
	}
	if !failed {
		problems = append(problems, "no part has failed on the bad edit")
	}
	return problems
}

func (c *Checker) holdProblems() (problems []string) {
	if c.herdCondition("RemovalsHeld")["status"] != "True" {
		problems = append(problems, "the Component does not say that removals are held")
	}
	for _, ns := range c.herd() {
		if reason := harness.PartOf(ns, Herd).Reason; !c.emptied[ns.Name] && reason != "RemovalHeld" {
			problems = append(problems, fmt.Sprintf("%s is neither emptied nor held, but %q", ns.Name, reason))
		}
	}
	return problems
}

// herdCondition is nil if the Component has none of that type.
func (c *Checker) herdCondition(conditionType string) map[string]any {
	component, ok := c.stored[herdKey].(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	status, _ := component.Object["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	for _, entry := range conditions {
		if condition, _ := entry.(map[string]any); condition["type"] == conditionType {
			return condition
		}
	}
	return nil
}
