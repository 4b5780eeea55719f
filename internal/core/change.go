package core

import (
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Change is why a namespace that was onboarded is to have something else.
type Change struct {
	Trigger queue.Trigger
	// Input names the looked-up object, the source or the revision.
	Input string
	// Own means that it is the namespace's own: a label, an annotation or an object in it.
	Own bool
}

var (
	relabelled = &Change{Trigger: queue.TriggerNamespace, Own: true}
	// unseenChange is one that a check has found.
	unseenChange = &Change{Trigger: queue.TriggerCheck}
)

func (c *Change) String() string {
	switch {
	case c.Trigger == queue.TriggerNamespace:
		return "a change of the namespace's labels or annotations"
	case c.Trigger == queue.TriggerTime:
		return "a time that has expired"
	case c.Input == "":
		return "a change while nsonboard was not watching"
	case c.Trigger == queue.TriggerComponent:
		return "a change of the Component, now at revision " + c.Input
	default:
		return "a change of " + c.Input
	}
}

// and stands for two changes that are sifted as one, so that either may be the cause.
func (c *Change) and(other *Change) *Change {
	switch {
	case c.Input == "" && other.Trigger != queue.TriggerCheck:
		return other
	case other.Input == "" || slices.Contains(strings.Split(c.Input, " or "), other.Input) || (len(c.Input) > cause.MaxMessage/4 && !c.Own):
		return c
	default:
		return &Change{c.Trigger, c.Input + " or " + other.Input, c.Own && other.Own}
	}
}

// noteGoal takes a new goal for a change, unless it is the namespace's onboarding.
func (p *part) noteGoal(old goal, trigger queue.Trigger) {
	g, had, phase := p.goal, p.status.Hash, p.namespace.phase()
	onboarding := had == nsmeta.Hash{} && phase != v1alpha1.PhaseActive && phase != v1alpha1.PhaseFailed
	switch {
	case g.action == keep || g.hash == old.hash:
	case g.hash == nsmeta.Hash{} || g.gone || p.component.external():
		p.change, p.untried = nil, false
	case g.hash == had || onboarding:
	case g.hash.Revision == had.Revision || (trigger == queue.TriggerNamespace && (!g.member || !old.member)):
		p.change, p.untried = relabelled, true
	default:
		p.change, p.untried = &Change{Trigger: queue.TriggerComponent, Input: p.component.wanted.revision}, true
	}
}

// awaitsChange reports whether the part has yet to get a change, or to say why it can't.
func (p *part) awaitsChange() bool {
	return p.change != nil && ((p.untried && p.goal.takesWork()) || p.keptActive() ||
		p.status.Reason == v1alpha1.ReasonRemovalDelayed || p.stored().Phase == v1alpha1.PhaseActive)
}

// outdated also counts the parts that are not kept as they are. A revision shows on the Namespace, and so is left out.
func (c *component) outdated() (outdated *v1alpha1.Outdated, moving int) {
	var names nsmeta.Ranges
	for p := range c.parts() {
		if !p.goal.member || !p.awaitsChange() || p.change.Trigger == queue.TriggerComponent {
			names.Skip()
			continue
		}
		if names.Add(p.namespace.name); p.goal.action != keep {
			moving++
		}
	}
	return names.Outdated, moving
}
