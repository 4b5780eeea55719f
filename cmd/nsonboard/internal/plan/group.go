package plan

import (
	"cmp"
	"slices"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// actions lists those that a plan shows, from the mildest to the gravest.
var actions = []decide.Action{decide.Create, decide.HandOver, decide.Adopt, decide.Update, decide.Release, decide.Recreate, decide.Delete}

// Group is one thing that would happen in some namespaces, alike but for their names.
type Group struct {
	Finding
	Namespaces []string `json:"namespaces"`
}

// Finding is a change, with Action, Object and Diff, or else only has a Message.
type Finding struct {
	Action  decide.Action `json:"action,omitempty"`
	Object  string        `json:"object,omitempty"`
	Diff    string        `json:"diff,omitempty"`
	Reason  string        `json:"reason,omitempty"`
	Message string        `json:"message,omitempty"`
}

type grouping struct {
	groups []*Group
	// A finding is known both as it was worded and with the namespace's name taken out.
	// The first serves where a namespace is named like a word of the manifest.
	known map[Finding]*Group
}

func (g *grouping) add(namespace string, found Finding) {
	generic := found
	for _, text := range []*string{&generic.Object, &generic.Diff, &generic.Message} {
		*text = screen.Generic(*text, namespace)
	}
	for _, form := range []Finding{found, generic} {
		if group := g.known[form]; group != nil && (len(group.Namespaces) == 1 || group.Finding == form) {
			group.Finding, group.Namespaces = form, append(group.Namespaces, namespace)
			return
		}
	}
	if g.known == nil {
		g.known = map[Finding]*Group{}
	}
	group := &Group{Finding: found, Namespaces: []string{namespace}}
	g.groups, g.known[found], g.known[generic] = append(g.groups, group), group, group
}

// sorted puts the gravest actions first, and then the largest groups.
func (g *grouping) sorted() []*Group {
	slices.SortStableFunc(g.groups, func(a, b *Group) int {
		order := cmp.Or(slices.Index(actions, b.Action)-slices.Index(actions, a.Action), len(b.Namespaces)-len(a.Namespaces))
		if order == 0 && (a.Action == decide.Delete || a.Action == decide.Release) { // as a run removes them
			return cmp.Compare(b.Object, a.Object)
		}
		return order
	})
	return g.groups
}

// group sorts the outcomes' findings. Today holds each namespace's part as it is.
func (c *Component) group(outcomes []preview.Outcome, today map[string]nsmeta.Part) {
	var changes, calls, failures, stillFailing, undecided grouping
	for _, o := range outcomes {
		for _, made := range o.Changes {
			changes.add(o.Namespace, Finding{Action: made.Action, Object: describe(made.Ref, o.Namespace), Diff: made.Diff, Message: made.Note})
		}
		for _, call := range o.Calls {
			calls.add(o.Namespace, Finding{Message: call})
		}
		failsAnew := o.Err != nil && !c.failsAlready(today[o.Namespace], o.Err)
		if len(o.Changes)+len(o.Calls) > 0 || failsAnew {
			c.Affected++
		}
		if o.Undecided != "" {
			undecided.add(o.Namespace, Finding{Message: o.Undecided})
		}
		if o.Err == nil {
			continue
		}
		failure := Finding{Reason: cause.Reason(o.Err), Message: screen.Plain(cause.Message(o.Err.Error()))}
		if failsAnew {
			failures.add(o.Namespace, failure)
		} else {
			stillFailing.add(o.Namespace, failure)
		}
	}
	c.Changes, c.Calls, c.Undecided = changes.sorted(), calls.sorted(), undecided.sorted()
	c.Failures, c.StillFailing = failures.sorted(), stillFailing.sorted()
}

func (c *Component) failsAlready(part nsmeta.Part, err error) bool {
	// What the rollout under way has broken counts against the next edit too.
	regressed := part.RegressedFrom != "" && c.proposed.Status.Rollout != nil && c.Edit != Unchanged
	return part.Phase == v1alpha1.PhaseFailed && part.Reason == cause.Reason(err) && !regressed
}

// describe leaves out an object's namespace where that is the onboarded one.
func describe(ref render.Ref, home string) string {
	if ref.Namespace == home {
		ref.Namespace = ""
	}
	return screen.Plain(ref.String())
}
