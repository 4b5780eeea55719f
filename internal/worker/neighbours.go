package worker

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Others is where a run reads of the other parts. One that has just what it renders never asks.
type Others interface {
	// In returns one for each Component, in order of name.
	In(namespace string) []Neighbour
}

// Neighbour is a core.Neighbour with its revisions compiled.
type Neighbour struct {
	Component *v1alpha1.Component
	// Worker has the Component's rights.
	Worker      *Worker
	Now, Latest *Job
	// Sources are what its revisions in use copy.
	Sources []render.Source
}

// neighbour renders each of its revisions once at most.
type neighbour struct {
	Neighbour
	key      queue.Key
	rendered map[*render.Revision]rendering
}

type rendering struct {
	objects []render.Object
	err     error
}

// in returns every Component's part in a namespace, this one's too.
func (r *Run) in(namespace string) []*neighbour {
	if r.neighbours[namespace] == nil {
		for _, n := range r.others.In(namespace) {
			key := queue.Key{Component: n.Component.Name, Namespace: namespace}
			r.neighbours[namespace] = append(r.neighbours[namespace], &neighbour{n, key, map[*render.Revision]rendering{}})
		}
	}
	return r.neighbours[namespace]
}

// beside returns who could be an heir in a namespace: the other Components, and this part on a later revision.
func (r *Run) beside(namespace string) (heirs []*neighbour) {
	for _, n := range r.in(namespace) {
		switch {
		case n.key.Component != r.job.Key.Component:
			heirs = append(heirs, n)
		case n.key == r.job.Key && n.Latest != nil && n.Latest.RevisionID != r.job.RevisionID:
			heirs = append(heirs, &neighbour{Neighbour{Component: n.Component, Worker: n.Worker, Latest: n.Latest}, n.key, n.rendered})
		}
	}
	return heirs
}

// neighbour returns one with no jobs if there is no such Component.
func (r *Run) neighbour(key queue.Key) *neighbour {
	all := r.in(key.Namespace)
	if at := slices.IndexFunc(all, func(n *neighbour) bool { return n.key == key }); at >= 0 {
		return all[at]
	}
	return &neighbour{key: key}
}

// render's error is for the neighbour's own run to report.
func (n *neighbour) render(ctx context.Context, job *Job) (objects []render.Object, known bool) {
	result, done := n.rendered[job.Revision]
	if !done {
		result.objects, result.err = n.Worker.renderRecorded(ctx, *job)
		n.rendered[job.Revision] = result
	}
	return result.objects, result.err == nil
}

// hashIn tells how one of its jobs, which may be nil, renders an object. The hash is empty unless it would look after it.
func (n *neighbour) hashIn(ctx context.Context, job *Job, ref render.Ref) (hash string, initial bool) {
	switch {
	case job != nil && job.Revision == nil:
		return decide.Unrenderable, false
	case job == nil || !job.Revision.MayMake(ref):
		return "", false
	}
	objects, known := n.render(ctx, job)
	at := slices.IndexFunc(objects, func(o render.Object) bool { return o.MayBe(ref) && o.Spec.Mode != v1alpha1.ModePatch })
	switch {
	case known && at < 0:
		return "", false
	case known && !objects[at].Owned():
		return "", true
	case known && objects[at].Err == nil:
		if hash, err := ownership.HashOf(objects[at]); err == nil {
			return hash, false
		}
	}
	return decide.Unrenderable, false
}

// want is whether a part is to have an object, now or after its rollout.
type want struct {
	surely, perhaps, initial bool
	// hash is that of the latest revision, or else of the namespace that it could not be rendered for.
	hash string
}

func (n *neighbour) wants(ctx context.Context, ref render.Ref) (w want) {
	for _, job := range []*Job{n.Now, n.Latest} {
		if job != nil && job.Revision != nil {
			hash, initial := n.hashIn(ctx, job, ref)
			unknown := hash == decide.Unrenderable
			if w = (want{w.surely || (hash != "" && !unknown), w.perhaps || unknown, w.initial || initial, hash}); unknown {
				w.hash = nsmeta.Digest(fmt.Append(nil, nsmeta.OnlyInputs(job.Namespace.Labels), nsmeta.OnlyInputs(job.Namespace.Annotations)))
			}
		}
	}
	return w
}

// holderOf tells how the part in an object's marks stands to it.
func (r *Run) holderOf(ctx context.Context, ref render.Ref, stored *ownership.Object) *decide.Holder {
	n, holder := r.neighbour(queue.Key{Component: stored.Component, Namespace: stored.For}), &decide.Holder{}
	r.Result.Borrows = r.Result.Borrows || stored.Component != r.job.Key.Component
	holder.Now, _ = n.hashIn(ctx, n.Now, ref)
	holder.Latest, _ = n.hashIn(ctx, n.Latest, ref)
	if own := r.neighbour(r.job.Key).Component; n.Component != nil && own != nil {
		holder.Orphan = n.Component.Spec.RemovalPolicy == v1alpha1.RemovalOrphan
		holder.OtherAccount = !reflect.DeepEqual(n.Component.Spec.ServiceAccountRef, own.Spec.ServiceAccountRef)
	}
	return holder
}
