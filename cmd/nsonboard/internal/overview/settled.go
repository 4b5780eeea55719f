package overview

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Healthy reports whether, once it is settled, every part is Active and up to date, and nothing waits for a person.
func (f *Overview) Healthy() bool {
	if f.tenantView {
		return !slices.ContainsFunc(f.Namespaces, func(ns Namespace) bool {
			return ns.Phase != v1alpha1.PhaseActive || slices.ContainsFunc(ns.Parts, func(p Part) bool { return p.Outdated || p.Paused }) // which may have missed a change
		})
	}
	return !slices.ContainsFunc(f.Components, func(c *Component) bool {
		return c.UpToDate < int(c.Parts.Total) || (len(c.Alerts) > 0 && c.Parts.Total > 0)
	})
}

// Settled reports whether nothing more will happen, but for retries of what has failed.
func (f *Overview) Settled() bool {
	if f.tenantView && len(f.Namespaces) > 0 && len(f.Namespaces[0].Parts) == 0 {
		// The server writes the condition once it has decided that there are none.
		return f.Namespaces[0].Phase == v1alpha1.PhasePending && !f.Namespaces[0].Since.IsZero()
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
		return ns.awaitsSearch() || slices.ContainsFunc(ns.Parts, func(p Part) bool { return o.of(ns, p.Component) == nsmeta.Moving })
	})
}

// awaitsSearch reports whether the server has yet to look for what a restore that has ended brought last.
func (ns Namespace) awaitsSearch() bool {
	marks := ns.stored.Annotations
	return marks[v1alpha1.AnnotationRestoredFrom] != "" && marks[v1alpha1.AnnotationRestoring] == "" &&
		(ns.Phase == v1alpha1.PhaseActive || slices.ContainsFunc(ns.Parts, func(p Part) bool { return p.Reason == v1alpha1.ReasonWaitingForObject }))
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
			return o.of(ns, c.Name) == nsmeta.Stranded // no wave waits for a part whose dependency fails
		})
}

func (o outlook) of(ns Namespace, component string) nsmeta.Outlook {
	progress := func(component string) nsmeta.Progress { return o.progress(ns, component) }
	return progress(component).Outlook(progress)
}

// progress reads from the Namespace what the core has in memory.
func (o outlook) progress(ns Namespace, component string) nsmeta.Progress {
	p, c := ns.part(component), o.component(component)
	if p == nil {
		return nsmeta.Progress{}
	}
	progress := nsmeta.Progress{Phase: p.Phase, Held: p.Paused || p.Reason == v1alpha1.ReasonRemovalHeld, Due: p.Outdated}
	if c == nil {
		// A tenant cannot tell what a part waits for. If that moves, it does so itself.
		progress.Held = progress.Held || !o.tenantView || p.Reason == v1alpha1.ReasonSuspended || p.Reason == v1alpha1.ReasonWaitingForDependency
		return progress
	}
	progress.Held = progress.Held || c.cannotWork()
	switch {
	case p.Reason == v1alpha1.ReasonWaitingForDependency:
		progress.WaitsFor = c.object.Spec.DependsOn
	case p.Reason == v1alpha1.ReasonLeftOver: // any other may be its heir
		for _, other := range ns.Parts {
			progress.WaitsFor = append(progress.WaitsFor, other.Component)
		}
	case p.Phase == v1alpha1.PhaseRemoving:
		for _, other := range ns.Parts {
			if dependent := o.component(other.Component); dependent != nil && slices.Contains(dependent.object.Spec.DependsOn, component) {
				progress.WaitsFor = append(progress.WaitsFor, other.Component)
			}
		}
	case c.Waves > 0 && (p.Phase != v1alpha1.PhasePending || p.Reason == v1alpha1.ReasonWaitingForWave):
		progress.Due, progress.Held = true, progress.Held || o.stuck[component]
	}
	return progress
}

func (c *Component) cannotWork() bool {
	return c.object.Spec.Suspend || slices.ContainsFunc(c.Alerts, func(a Alert) bool {
		return a.Reason == v1alpha1.ReasonInvalidComponent || a.Reason == v1alpha1.ReasonQueueUnavailable
	})
}

// UpToDate counts the parts that are Active and up to date.
func (f *Overview) UpToDate() (count int) {
	for _, c := range f.Components {
		count += c.UpToDate
	}
	return count
}
