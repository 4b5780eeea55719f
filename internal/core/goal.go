package core

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

type action uint8

const (
	undecided action = iota
	// none: there is no part.
	none
	// keep: the part is left as it is.
	keep
	// wait: the part waits for another.
	wait
	// fail: no run could succeed.
	fail
	provision
	remove
)

// goal is what should happen to a part, given the namespace and the Component as they are.
type goal struct {
	action action
	// member says that the namespace should have the Component, and gone that it is being deleted.
	// Exiting says that it has opted out, or that the Component is being deleted.
	member, gone, restoring, exiting bool
	revision                         *nsmeta.Revision
	hash                             nsmeta.Hash
	// owed is the UID of a namespace that an external subscriber must remove first.
	owed            string
	reason, message string
}

func (g goal) takesWork() bool { return g.action == provision || g.action == remove }

// leaving reports whether the part is on its way out, or would be were it not kept or waiting.
func (g goal) leaving() bool { return g.action > none && !g.member }

func (g *goal) set(action action, reason, message string) {
	g.action, g.reason, g.message = action, reason, message
}

func (p *part) nextGoal() (g goal) {
	defer func() {
		if value := recover(); value != nil { // a bug that one part runs into fails that part alone
			g = goal{action: fail, member: g.member, gone: g.gone, reason: v1alpha1.ReasonPanic, message: fmt.Sprint("panic: ", value)}
		}
	}()
	c, ns := p.component, p.namespace
	g = goal{member: p.selected(), gone: ns.gone(), restoring: ns.restoring(), exiting: !ns.enabled || c.deleting()}
	if g.member && c.invalid == nil {
		g.revision = p.revision()
	}
	switch awaitsWave := g.member && c.invalid == nil && g.revision == nil; {
	case awaitsWave && p.status.Phase == "", !g.member && !p.hasAnything():
		g.action = none
	case awaitsWave:
		g.set(keep, v1alpha1.ReasonWaitingForWave, "Waiting for its wave of the rollout")
	case !c.deletion.asked():
		g.set(keep, v1alpha1.ReasonDeleting, "The Component is being deleted, and its status says why nothing is removed")
	case p.awaitsNamespace():
		g.set(keep, v1alpha1.ReasonWaitingForNamespace, "Its record was restored, and its namespace has not been")
	case c.object.Spec.Suspend && !g.member && !p.hasMade():
		g.action = none
	case c.object.Spec.Suspend:
		g.set(keep, v1alpha1.ReasonSuspended, "The Component is suspended")
	case p.paused():
		g.set(keep, v1alpha1.ReasonPaused, "Paused by the annotation "+v1alpha1.AnnotationPaused)
	case !g.member:
		p.planRemoval(&g)
	case c.invalid != nil:
		g.set(fail, cause.Reason(c.invalid), c.invalid.Error())
	default:
		p.planProvision(&g)
	}
	return g
}

// selected reports whether the namespace should have the Component.
func (p *part) selected() bool {
	c, ns := p.component, p.namespace
	switch {
	case !ns.enabled || c.deleting():
		return false
	case c.audience.Selector == nil || (c.invalid != nil && c.object.Spec.Match != ""): // it is invalid, which must neither add nor remove
		return p.status.Phase != ""
	default:
		return ns.isIn(c.audience)
	}
}

func (p *part) matchErr() error { return p.namespace.match(p.component.audience.Match).Err }

func (p *part) paused() bool {
	return !p.namespace.gone() && nsmeta.Lists(p.namespace.annotation(v1alpha1.AnnotationPaused), p.component.name)
}

// hasObjects counts records too. It leaves out what a namespace that is being deleted
// takes along, and what is left from before the Component became external, which no run will remove.
func (p *part) hasObjects() bool {
	c, ns := p.component, p.namespace
	return len(p.records()) > 0 || (!c.external() && (c.objects.Has(ns.name) || ns.unclaimed[c.name] != nil) && (ns.stored == nil || !ns.gone()))
}

func (p *part) hasAnything() bool {
	return (p.status.Phase != "" && !p.namespace.gone()) || p.hasObjects()
}

// hasMade reports whether the part has, or could have, anything to remove but its own condition.
func (p *part) hasMade() bool {
	return p.hasObjects() || (p.ran != nsmeta.Hash{} && (!p.component.seesAll || p.component.external()))
}

func (p *part) planRemoval(g *goal) {
	c := p.component
	g.action, g.hash, g.owed = remove, nsmeta.Removal, p.owedTo(Tenant{})
	for _, other := range p.namespace.parts {
		// What a finalizer or an heir holds up must not keep this one's grants in place.
		if other.goal.leaving() && other.status.Reason != v1alpha1.ReasonLeftOver && !c.cyclic &&
			slices.Contains(other.component.object.Spec.DependsOn, c.name) {
			g.set(wait, v1alpha1.ReasonRemoving, fmt.Sprintf("Waiting for Component %s, which depends on it, to be removed first", other.component.name))
			return
		}
	}
}

func (p *part) planProvision(g *goal) {
	if g.owed = p.owedTo(p.namespace.tenant()); g.owed != "" {
		g.action, g.hash = remove, nsmeta.Removal
		return
	}
	inputs := p.namespace.inputs()
	if err := p.matchErr(); err != nil {
		g.hash = nsmeta.Hash{Revision: g.revision.ID, Inputs: nsmeta.Unmatched}
		g.set(fail, cause.Reason(err), err.Error())
		return
	}
	g.action, g.hash = provision, g.revision.Hash(inputs)
	if g.revision.External {
		if _, err := subscriberParams(g.revision, inputs); err != nil {
			g.set(fail, cause.Reason(err), err.Error())
			return
		}
	}
	// Work that has begun goes on, and is repaired, whatever becomes of its dependencies.
	if p.ran == g.hash {
		return
	}
	// It follows its namespace too, or a dependency's failure would keep a former team's access.
	begun := p.ran.Revision == g.hash.Revision && p.hasObjects()
	for _, name := range g.revision.DependsOn {
		if lack := p.lacks(name); lack != "" && !p.closesCycle(name) && (!begun || p.namespace.part(name).outlook() == nsmeta.Moving) {
			g.set(wait, v1alpha1.ReasonWaitingForDependency, fmt.Sprintf("Waiting for Component %s, which %s", name, lack))
			return
		}
	}
}

// lacks says what keeps a dependency from being Active here.
func (p *part) lacks(dependency string) string {
	switch other := p.namespace.part(dependency); {
	case other == nil:
		return "does not exist"
	case !other.goal.member:
		return "does not serve this namespace"
	case other.goal.action == none:
		return "has yet to reach this namespace with its rollout"
	case !other.status.Provides():
		return "is " + string(cmp.Or(other.status.Phase, v1alpha1.PhasePending)) + " here"
	default:
		return ""
	}
}

// dependencies are those of the revision that the part is to have, which need not be the latest.
func (p *part) dependencies() []string {
	if p.goal.revision == nil {
		return nil
	}
	return p.goal.revision.DependsOn
}

func (p *part) depends() bool {
	return len(p.component.object.Spec.DependsOn) > 0 || len(p.dependencies()) > 0
}

// closesCycle reports whether a dependency that the latest spec has dropped would wait for this part in turn.
// Admission keeps only the latest specs free of cycles, so it looks at each part once.
func (p *part) closesCycle(dependency string) bool {
	if slices.Contains(p.component.object.Spec.DependsOn, dependency) {
		return false
	}
	reached := []string{dependency}
	for i := 0; i < len(reached); i++ {
		if other := p.namespace.part(reached[i]); other != nil && !slices.Contains(reached[:i], reached[i]) {
			reached = append(reached, other.dependencies()...)
		}
	}
	return slices.Contains(reached[1:], p.component.name)
}

// progress takes nil for a part that does not exist.
func (p *part) progress() nsmeta.Progress {
	if p == nil {
		return nsmeta.Progress{}
	}
	progress := nsmeta.Progress{
		Phase: p.status.Phase, Held: p.goal.action == keep || p.isHeld(),
		Due: p.goal.takesWork() && p.status.Hash != p.goal.hash,
	}
	if p.goal.action == wait {
		progress.WaitsFor = p.dependencies()
	}
	return progress
}

func (p *part) outlook() nsmeta.Outlook {
	return p.progress().Outlook(func(component string) nsmeta.Progress { return p.namespace.part(component).progress() })
}

func (p *part) blockedByFailure() bool {
	return p.goal.action == wait && p.outlook() == nsmeta.BehindFailure
}
