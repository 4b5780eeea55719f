package check

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Healed returns nil if every namespace has exactly what it should and says so, and the hook and the subscriber are owed nothing.
// While a mistake stands, what is right for the herd is that the mistake has been stopped.
func (c *Checker) Healed() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	problems, mistaken := append(c.owedCalls(), c.owedMessages()...), c.mistaken()
	if mistaken {
		problems = append(problems, c.stopProblems()...)
	}
	allowed := map[Key]bool{}
	for name := range c.names {
		if ns := c.namespace(name); ns != nil && ns.DeletionTimestamp == nil && (!mistaken || !inHerd(ns)) {
			problems = append(problems, c.problemsOf(ns, allowed)...)
		}
	}
	for key, object := range c.stored {
		ns := c.namespace(key.Namespace)
		leftToKubernetes := key.Namespace != "" && (ns == nil || ns.DeletionTimestamp != nil)
		if generationOf(object) != 0 && !allowed[key] && !leftToKubernetes && (!mistaken || !inHerd(ns)) {
			problems = append(problems, fmt.Sprintf("%s should be gone", key))
		}
	}
	return joined(problems)
}

// Tidy returns nil if nothing is left of the work: no gate label, no record of a namespace that has left,
// and no queued part but those that someone else's object is in the way of, or that a mistake has stopped.
func (c *Checker) Tidy(queued []string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	var problems []string
	for key, object := range c.stored {
		labels := object.GetLabels()
		switch recordOf := labels[harness.Prefix+"record-of"]; {
		case key.Resource == "namespaces" && c.names[key.Name] && labels[harness.GateLabel] == "open" && object.GetDeletionTimestamp() == nil:
			problems = append(problems, fmt.Sprintf("%s still has its gate label", key))
		case recordOf != "":
			if ns := c.namespace(labels[harness.Prefix+"record-for"]); ns == nil || !c.member(recordOf, ns) || !strings.HasSuffix(key.Name, string(ns.UID)) {
				problems = append(problems, fmt.Sprintf("the record %s should be gone", key))
			}
		}
	}
	for _, subject := range queued {
		component, name, _ := strings.Cut(strings.TrimPrefix(subject, "nsonboard.work."), ".")
		if component == Herd && c.mistaken() {
			continue
		}
		if ns := c.namespace(name); ns == nil || !c.member(component, ns) || !c.blocked(component, ns) {
			problems = append(problems, subject+" is still queued")
		}
	}
	return joined(problems)
}

// Knows returns nil once the checker has seen a namespace stored, and so all that went before it.
func (c *Checker) Knows(namespace string) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.namespace(namespace) == nil {
		return errors.New("the checker has yet to see " + namespace)
	}
	return nil
}

// Names lists the names that namespaces have had.
func (c *Checker) Names() []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Sorted(maps.Keys(c.names))
}

// RevisionsStored returns nil once each Component's status has named its first revision.
func (c *Checker) RevisionsStored() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, component := range Components {
		if !c.named[generationKey{component, 1}] {
			return fmt.Errorf("the status of %s names no revision", component)
		}
	}
	return nil
}

// NoComponents returns nil once every Component is gone.
func (c *Checker) NoComponents() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for key := range c.stored {
		if key.Resource == "components" {
			return fmt.Errorf("%s is still there", key)
		}
	}
	return nil
}

// NoneEnabled returns nil once every namespace has opted out or is being deleted.
func (c *Checker) NoneEnabled() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name := range c.names {
		if ns := c.namespace(name); ns != nil && enabled(ns) {
			return fmt.Errorf("%s is still enabled", name)
		}
	}
	return nil
}

func joined(problems []string) error {
	if slices.Sort(problems); len(problems) > 0 {
		return errors.New(strings.Join(problems, "\n"))
	}
	return nil
}

func (c *Checker) member(component string, ns *corev1.Namespace) bool {
	return c.generation(component) != 0 && selects(component, ns)
}

// blocked reports whether someone else's object has a name that the part needs.
func (c *Checker) blocked(component string, ns *corev1.Namespace) bool {
	return slices.ContainsFunc(c.wants(component, c.generation(component), ns), func(w want) bool { return isForeign(c.stored[w.key]) })
}

// problemsOf compares a namespace with what it should be, and notes in allowed which objects it may have.
func (c *Checker) problemsOf(ns *corev1.Namespace, allowed map[Key]bool) (problems []string) {
	expect := func(what, got, want string) {
		if got != want {
			problems = append(problems, fmt.Sprintf("%s: %s is %q, not %q", ns.Name, what, got, want))
		}
	}
	phase := ""
	if enabled(ns) {
		phase = harness.Pending
	}
	for _, component := range Components {
		part := harness.PartOf(ns, component)
		if !c.member(component, ns) {
			expect("part "+component, part.State, "")
			continue
		}
		problems = append(problems, c.objectProblems(component, ns, allowed)...)
		if c.blocked(component, ns) {
			phase = harness.Failed
			expect("part "+component, part.State+" "+part.Reason, "Failed Conflict")
			continue
		}
		if phase != harness.Failed {
			phase = harness.Active
		}
		expect("part "+component+" ("+part.Message+")", part.State, harness.Active)
		expect("the generation of part "+component, fmt.Sprint(c.partGeneration(component, ns)), fmt.Sprint(c.generation(component)))
	}
	if lack := levelDiffers(ns, c.member(Pull, ns)); lack != "" && !inHerd(ns) {
		problems = append(problems, lack)
	}
	expect("the phase", ns.Labels[harness.PhaseLabel], phase)
	onboarded := harness.Condition(ns, harness.OnboardedCondition).Status == corev1.ConditionTrue
	expect("being Onboarded", fmt.Sprint(onboarded), fmt.Sprint(phase == harness.Active))
	expect("having a stamp", fmt.Sprint(ns.Annotations[harness.OnboardingIDAnnotation] != ""), fmt.Sprint(enabled(ns)))
	if enabled(ns) && gateClosed(ns) {
		problems = append(problems, ns.Name+": the gate is closed")
	}
	return problems
}

func (c *Checker) objectProblems(component string, ns *corev1.Namespace, allowed map[Key]bool) (problems []string) {
	generation := c.generation(component)
	for _, w := range c.wants(component, generation, ns) {
		allowed[w.key] = true
		if object := c.stored[w.key]; !isForeign(object) {
			if lack := w.differs(object, component, generation); lack != "" {
				problems = append(problems, lack)
			}
		}
	}
	if c.blocked(component, ns) {
		// A part that fails prunes nothing.
		for key, object := range c.stored {
			if key.Namespace == ns.Name && object.GetLabels()[harness.ComponentLabel] == component {
				allowed[key] = true
			}
		}
	}
	return problems
}
