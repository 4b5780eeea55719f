package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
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
	// member says that the namespace should have the Component. Gone says that it is being deleted.
	member, gone bool
	restoring    bool
	revision     *render.Revision
	hash         marks.Hash
	// owed is the UID of a namespace that an external subscriber must remove first.
	owed            string
	reason, message string
}

func (g goal) takesWork() bool { return g.action == provision || g.action == remove }

// leaving reports whether the part is on its way out, or would be were it not kept or waiting.
func (g goal) leaving() bool { return g.action > none && !g.member }

func (p *part) nextGoal() goal {
	c, ns := p.component, p.namespace
	g := goal{member: p.selected(), gone: ns.gone(), restoring: ns.restoring()}
	if g.member && c.checked != nil {
		if g.revision = c.revisionFor(p); g.revision == nil {
			// The waves of a new Component, or of a wider selector, have yet to reach it.
			if g.action = none; p.state.Phase != "" {
				g.action, g.reason, g.message = keep, marks.ReasonOutstanding, "Waiting for its wave of the rollout"
			}
			return g
		}
	}
	switch {
	case !g.member && !p.hasAnything():
		g.action = none
	case p.awaitsNamespace():
		g.action, g.reason, g.message = keep, marks.ReasonNamespace, "Its record was restored, and its namespace has not been"
	case c.object.Spec.Suspend && !g.member && !p.hasMade():
		g.action = none
	case c.object.Spec.Suspend:
		g.action, g.reason, g.message = keep, marks.ReasonSuspended, "The Component is suspended"
	case !g.gone && marks.Lists(ns.stored.Annotations[v1alpha1.AnnotationPaused], c.name):
		g.action, g.reason, g.message = keep, marks.ReasonPaused, "Paused by the annotation "+v1alpha1.AnnotationPaused
	case !g.member:
		p.planRemoval(&g)
	case c.checked == nil:
		g.failWith(c.invalid)
	default:
		p.planProvision(&g)
	}
	return g
}

func (g *goal) failWith(err error) {
	g.action, g.reason, g.message = fail, cause.Reason(err), cause.Message(err.Error())
}

// selected reports whether the namespace should have the Component.
func (p *part) selected() bool {
	c, ns := p.component, p.namespace
	switch {
	case !ns.enabled || c.object.DeletionTimestamp != nil:
		return false
	case c.selector == nil: // it is invalid, which must neither add nor remove
		return p.state.Phase != ""
	default:
		return c.selector.Matches(labels.Set(ns.stored.Labels))
	}
}

func (p *part) hasAnything() bool {
	ns := p.namespace
	terminating := ns.stored != nil && ns.gone()
	return !p.removed && ((p.state.Phase != "" && !ns.gone()) || p.component.worker.Has(ns.name, terminating))
}

// hasMade reports whether the part has, or could have, anything to remove but its own condition.
func (p *part) hasMade() bool {
	c := p.component
	return c.worker.Has(p.namespace.name, p.namespace.gone()) || (p.ran != (marks.Hash{}) && !c.seesAll)
}

func (p *part) planRemoval(g *goal) {
	c := p.component
	g.action, g.hash, g.owed = remove, marks.Removal, p.owedTo(records.Tenant{})
	for _, other := range p.namespace.parts {
		if other.goal.leaving() && !c.cyclic && slices.Contains(other.component.object.Spec.DependsOn, c.name) {
			g.action, g.reason = wait, marks.ReasonRemoving
			g.message = fmt.Sprintf("Waiting for Component %s, which depends on it, to be removed first", other.component.name)
			return
		}
	}
}

func (p *part) planProvision(g *goal) {
	inputs := p.namespace.inputs()
	if g.owed = p.owedTo(p.namespace.tenant()); g.owed != "" {
		g.action, g.hash = remove, marks.Removal
		return
	}
	g.action, g.hash = provision, g.revision.Hash(inputs)
	if g.revision.Spec.External {
		if _, err := subscriberParams(g.revision, inputs); err != nil {
			g.failWith(err)
			return
		}
	}
	// Work that has begun goes on, and is repaired, whatever becomes of its dependencies.
	if p.ran == g.hash {
		return
	}
	for _, name := range g.revision.Spec.DependsOn {
		if lack := p.lacks(name); lack != "" {
			g.action, g.reason, g.message = wait, marks.ReasonDependency, fmt.Sprintf("Waiting for Component %s, which %s", name, lack)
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
	case other.state.Phase != v1alpha1.PhaseActive:
		return "is " + string(cmp.Or(other.state.Phase, v1alpha1.PhasePending)) + " here"
	default:
		return ""
	}
}

// owedTo returns a UID, of another tenant than the one given, whose removal an external subscriber has yet to confirm.
func (p *part) owedTo(except records.Tenant) string {
	if !p.component.external() {
		return ""
	}
	for _, record := range p.component.records.Of(p.key()) {
		if !record.IsOf(except) {
			return record.UID
		}
	}
	return ""
}

// maxSubscriberParams keeps a message under the queue's limit, even if JSON escapes every byte.
const maxSubscriberParams = 32 << 10

func subscriberParams(revision *render.Revision, inputs render.Namespace) (map[string]string, error) {
	params, err := revision.Params(inputs)
	size := 0
	for _, value := range params {
		size += len(value)
	}
	if size > maxSubscriberParams {
		return nil, cause.New(cause.InvalidParameter, errors.New("the parameters are larger than the limit of 32 KiB for an external Component"))
	}
	return params, err
}
