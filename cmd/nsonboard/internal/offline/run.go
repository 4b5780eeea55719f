package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// run stands in for the dry run of one part. Package decide has the say, as it does in the server.
type run struct {
	Comparison
	*preview.Outcome
	job           core.Job
	revision      *render.Revision
	before, after *part
}

// Work is a preview.Work.
func (c Comparison) Work(job core.Job, outcome *preview.Outcome) (err error) {
	key := job.Key
	r := run{c, outcome, job, cmp.Or(c.head.components[key.Component], c.base.components[key.Component]).Revision,
		cmp.Or(c.base.parts[key], &part{}), cmp.Or(c.head.parts[key], &part{rendered: true})}
	outcome.Err = r.after.err
	if _, unanswered := errors.AsType[*render.MissingOutputError](outcome.Err); unanswered {
		outcome.Err, outcome.Undecided = nil, "Its objects depend on what the hooks answer, which --hook-output can give"
	} else if !r.after.rendered {
		return nil
	}
	if r.callHooks(); !r.after.rendered {
		return nil
	}
	for _, o := range r.after.objects {
		if o.Err == nil {
			err = cmp.Or(err, r.ensure(o))
		}
	}
	for _, o := range r.before.objects {
		if o.Err == nil {
			err = cmp.Or(err, r.takeAway(o))
		}
	}
	return err
}

func (r run) callHooks() {
	var had, has []v1alpha1.Hook
	var sameParams bool
	if old := r.base.components[r.job.Key.Component]; r.base.parts[r.job.Key] != nil {
		before, _ := old.Revision.Params(r.base.namespaces[r.job.Key.Namespace]) // a part that fails has told of none
		after, _ := r.revision.Params(r.job.Namespace)
		had, sameParams = old.Spec.Hooks, maps.Equal(before, after)
	}
	if !r.job.Remove {
		has = r.revision.Spec.Hooks
	}
	among := func(hooks []v1alpha1.Hook, hook v1alpha1.Hook) bool {
		return slices.ContainsFunc(hooks, func(other v1alpha1.Hook) bool { return other.URL == hook.URL })
	}
	for _, hook := range has {
		if !among(had, hook) {
			r.Calls = append(r.Calls, "hook "+hook.Name+": onboard")
		} else if !sameParams {
			r.Calls = append(r.Calls, "hook "+hook.Name+": update")
		}
	}
	for _, hook := range had {
		if !among(has, hook) && (!r.job.Remove || !r.job.Orphan) {
			r.Calls = append(r.Calls, "hook "+hook.Name+": offboard")
		}
	}
}

func (r run) add(action decide.Action, ref render.Ref, before, after *unstructured.Unstructured) (err error) {
	r.Changes, err = preview.AddChange(r.Changes, action, kube.Step{Ref: ref, Before: before, After: after}, r.job.Key.Namespace)
	return err
}

func (r run) caseOf(ref render.Ref) (c decide.Case, stored *unstructured.Unstructured, err error) {
	job := r.job
	c = decide.Case{Part: decide.Part{Component: job.Key.Component, Namespace: job.Key.Namespace, Orphan: job.Orphan, Exiting: job.Exiting}, Ref: ref, Intact: true}
	c.LeavesBudget = job.Remove && !job.Deleting && r.revision.Budgeted
	stored, c.Stored, err = r.base.stored(job.Key, ref)
	return c, stored, err
}

// patchIn returns a part's patch that is like another, or nil.
func patchIn(p *part, like render.Object) *unstructured.Unstructured {
	if at := slices.IndexFunc(p.objects, func(o render.Object) bool {
		return o.Spec.Mode == v1alpha1.ModePatch && o.Ref == like.Ref && fmt.Sprint(o.Selector) == fmt.Sprint(like.Selector)
	}); at >= 0 {
		return p.objects[at].Content
	}
	return nil
}

// patches reports whether any Component has this very patch for a namespace.
func (e *estate) patches(namespace string, o render.Object) bool {
	for component := range e.components {
		if p := e.parts[queue.Key{Component: component, Namespace: namespace}]; p != nil && reflect.DeepEqual(patchIn(p, o), o.Content) {
			return true
		}
	}
	return false
}

func (r run) ensure(o render.Object) error {
	if o.Spec.Mode == v1alpha1.ModePatch && r.base.patches(r.job.Key.Namespace, o) {
		return nil
	} else if o.Spec.Mode == v1alpha1.ModePatch {
		return r.add(decide.Update, o.Ref, patchIn(r.before, o), o.Content)
	}
	c, stored, err := r.caseOf(o.Ref)
	if err == nil {
		c.Desired, err = decide.DesiredOf(o, c.Namespace)
	}
	if err == nil && stored != nil {
		c.Immutable = render.IsBinding(o.Ref.Kind) && !reflect.DeepEqual(stored.Object["roleRef"], o.Content.Object["roleRef"])
		c.Holder, err = r.holderOf(c)
	}
	if err != nil {
		return err
	}
	d, content := decide.Object(c), o.Content
	switch {
	case d.Action == decide.Conflict:
		r.Err = cmp.Or(r.Err, fmt.Errorf("%s: %w", o.Ref, d.Err))
		return nil
	case d.Action == decide.Leave || d.Action == decide.Wait:
		return nil
	case stored != nil && !d.Marks.Enforced():
		content = stored
	}
	return r.add(d.Action, o.Ref, stored, marked(content, o.Ref, d.Marks))
}

func (r run) holderOf(c decide.Case) (*decide.Holder, error) {
	theirs := cmp.Or(r.head.components[c.Stored.Component], r.base.components[c.Stored.Component]).Spec
	hash, err := r.head.hashOf(queue.Key{Component: c.Stored.Component, Namespace: c.Stored.For}, c.Ref)
	return &decide.Holder{
		Now: hash, Latest: hash, Orphan: theirs.RemovalPolicy == v1alpha1.RemovalOrphan,
		OtherAccount: !reflect.DeepEqual(theirs.ServiceAccountRef, r.head.components[c.Component].Spec.ServiceAccountRef),
	}, err
}

func (r run) takeAway(o render.Object) error {
	job, gone := r.job, !r.head.exists.Has(r.job.Key.Namespace)
	switch {
	case o.Spec.Mode == v1alpha1.ModePatch && (patchIn(r.after, o) != nil || r.head.patches(job.Key.Namespace, o) || gone || (job.Remove && job.Orphan)):
		return nil
	case o.Spec.Mode == v1alpha1.ModePatch:
		r.Loses = r.Loses || job.Remove
		return r.add(decide.Update, o.Ref, o.Content, &unstructured.Unstructured{Object: map[string]any{}})
	case gone && o.Ref.Namespace == job.Key.Namespace:
		return r.add(decide.Delete, o.Ref, o.Content, nil)
	case slices.ContainsFunc(r.after.objects, func(other render.Object) bool { return other.MayBe(o.Ref) && other.Owned() }):
		return nil
	}
	c, stored, err := r.caseOf(o.Ref)
	if err != nil {
		return err
	}
	c.Prune, c.Failing = r.revision.Prune(o.Ref, r.after.objects), r.after.err != nil
	c.Needed = (job.Remove && job.Orphan) || slices.ContainsFunc(r.after.objects, func(other render.Object) bool { return other.Ref == o.Ref })
	for _, heir := range r.head.owned[o.Ref] {
		if c.Needed = c.Needed || !heir.Owned(); heir.Owned() {
			c.Heir = heir.Component
		}
	}
	switch d := decide.Object(c); {
	case d.Action == decide.Leave || c.Heir == c.Component: // another namespace shares it
	case c.Heir != "":
		r.Changes = append(r.Changes, preview.Change{Action: decide.HandOver, Ref: o.Ref, Note: "To Component " + c.Heir})
	case d.Action == decide.Release:
		return r.add(d.Action, o.Ref, stored, stored)
	case d.Action == decide.Delete:
		r.Loses = r.Loses || (!gone && (len(r.after.objects) == 0 || r.revision.FollowsData(o.Ref, c.Stored.Copy)))
		return r.add(d.Action, o.Ref, stored, nil)
	}
	return nil
}
