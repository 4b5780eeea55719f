package overview

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Healthy reports whether, once it is settled, every part is Active and nothing waits for a person.
func (f *Overview) Healthy() bool {
	if f.tenantView {
		return f.Summary.Active == f.Summary.Total
	}
	return !slices.ContainsFunc(f.Components, func(c *Component) bool {
		return c.Parts.Active < c.Parts.Total || (len(c.Alerts) > 0 && c.Parts.Total > 0)
	})
}

// Settled reports whether nothing more will happen, but for retries of what has failed.
func (f *Overview) Settled() bool {
	if f.tenantView {
		return len(f.Namespaces) == 0 || f.Namespaces[0].settledAlone()
	}
	if slices.ContainsFunc(f.Components, func(c *Component) bool { return !c.observed() }) {
		return false
	}
	o := outlook{Overview: f, stuck: map[string]bool{}}
	for again := true; again; { // a rollout that is stuck holds up those that depend on it in turn
		again = false
		for _, c := range f.Components {
			if c.Waves > 0 && !o.stuck[c.Name] && o.rolloutStuck(c) {
				o.stuck[c.Name], again = true, true
			}
		}
	}
	return !slices.ContainsFunc(f.Namespaces, func(ns Namespace) bool {
		return slices.ContainsFunc(ns.Parts, func(p Part) bool { return o.moves(ns, p, 0) })
	})
}

// outlook tells which parts will change by themselves.
type outlook struct {
	*Overview
	// stuck holds the Components whose rollout will begin no further wave.
	stuck map[string]bool
}

func (o outlook) rolloutStuck(c *Component) bool {
	return c.Rollout == v1alpha1.ReasonHalted || c.object.Spec.Suspend || meta.IsStatusConditionTrue(c.object.Status.Conditions, v1alpha1.ConditionRemovalsHeld) ||
		slices.ContainsFunc(o.Namespaces, func(ns Namespace) bool {
			p := ns.part(c.Name)
			// No wave waits for a part whose dependency fails.
			return p != nil && p.Reason == v1alpha1.ReasonWaitingForDependency && ns.Phase != v1alpha1.PhaseFailed && !o.moves(ns, *p, 0)
		})
}

// moves follows dependencies no deeper than there are Components, so that it ends on a cycle.
func (o outlook) moves(ns Namespace, p Part, depth int) bool {
	c := o.component(p.Component)
	switch {
	case c == nil || c.cannotWork() || p.Paused || p.Reason == v1alpha1.ReasonRemovalHeld || depth > len(o.Components):
		return false
	case p.Reason == v1alpha1.ReasonWaitingForDependency:
		return !slices.ContainsFunc(c.object.Spec.DependsOn, func(name string) bool {
			other := ns.part(name)
			return other == nil || (other.Phase != v1alpha1.PhaseActive && !o.moves(ns, *other, depth+1))
		})
	case p.Phase == v1alpha1.PhaseRemoving:
		// It may wait behind a dependent that is held.
		return !slices.ContainsFunc(ns.Parts, func(other Part) bool {
			dependent := o.component(other.Component)
			return dependent != nil && other.Phase != v1alpha1.PhaseActive && slices.Contains(dependent.object.Spec.DependsOn, c.Name) && !o.moves(ns, other, depth+1)
		})
	case p.Phase == v1alpha1.PhasePending && p.Message != waitingForWave:
		return true
	case c.Waves > 0:
		return !o.stuck[c.Name]
	default:
		return p.Outdated
	}
}

func (c *Component) cannotWork() bool {
	return c.object.Spec.Suspend || slices.ContainsFunc(c.Alerts, func(a Alert) bool {
		return a.Reason == v1alpha1.ReasonInvalidComponent || a.Reason == v1alpha1.ReasonQueueUnavailable
	})
}

// UpToDate counts the parts that are Active on their Component's latest revision.
func (f *Overview) UpToDate() (count int) {
	for _, c := range f.Components {
		count += c.UpToDate
	}
	return count
}
