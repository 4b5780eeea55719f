// Package worker does one part's work: hooks, objects and patches, and their removal.
//
// A run has two halves. Prepare renders, and says what the rest needs. Once the caller has seen to that, Apply writes.
package worker

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Worker serves one Component. Runs for one namespace must not overlap.
type Worker struct {
	Inventory *inventory.Inventory
	// namespaces is nil in a dry run.
	namespaces *mirror.Mirror[corev1.Namespace]
	records    *records.Store
	hooks      *hooks.Caller
	applier    *apply.Applier
	// failedRenders holds the latest of each namespace.
	failedRenders *lru.Cache
}

// New returns a Worker.
func New(objects *inventory.Inventory, namespaces *mirror.Mirror[corev1.Namespace], store *records.Store, caller *hooks.Caller) *Worker {
	return &Worker{
		Inventory: objects, namespaces: namespaces, records: store, hooks: caller,
		applier: apply.New(objects, store), failedRenders: lru.New(16384),
	}
}

// Job is a core.Job with its revision compiled.
type Job struct {
	core.Job
	Revision *render.Revision
	// Kinds are those in the Component's status.
	Kinds []schema.GroupKind
}

// Needs is what must come before Apply.
type Needs struct {
	// Kinds must be stored in the Component's status, so that a later process can find their objects.
	Kinds []string
	// Guard says that the namespace is to lose all its objects, which the removal guard must allow.
	Guard bool
	// Stale says that a part which has had this job has objects to change, for what it has looked up.
	Stale bool
	// Holders are the namespaces that answer for objects which the part renders otherwise than they are stored.
	Holders []string
}

// Others is what Apply must know beyond the one part.
type Others struct {
	// Components holds them all by name, and Sources what they copy.
	Components map[string]*v1alpha1.Component
	Sources    []render.Source
	// Holders has the Job of each that the Component still serves. One that keeps what it has comes with no Revision.
	Holders map[string]Job
}

// Run is one Job under way. What it has done so far stands in it, even after an error.
type Run struct {
	Result  core.Result
	Reports []apply.Report
	Actions map[render.Ref]decide.Action

	*Worker
	job     Job
	others  Others
	record  *records.Record
	objects []render.Object
	// unwatched holds the rendered kinds that cannot be watched, with why.
	unwatched map[schema.GroupKind]error
	// holders has, for some objects, the namespace in Needs.Holders.
	holders map[render.Ref]string
	// leftovers are the objects of a part that renders none.
	leftovers []render.Ref
}

// NewRun returns a Run that has yet to be prepared.
func (w *Worker) NewRun(job Job) *Run {
	return &Run{
		Worker: w, job: job, Actions: map[render.Ref]decide.Action{},
		unwatched: map[schema.GroupKind]error{}, holders: map[render.Ref]string{},
	}
}

// Prepare calls the hooks and renders. It writes no object of the namespace's.
func (r *Run) Prepare(ctx context.Context) (needs Needs, err error) {
	job := r.job
	if job.Remove {
		return Needs{Guard: !job.Gone && !job.Orphan}, nil
	}
	r.Inventory.Unfollow(job.Key.Namespace)
	if r.record, err = r.records.Open(ctx, job.Key, job.Tenant()); err != nil {
		return needs, err
	}
	if err := r.closeRecords(ctx, func(record *records.Record) bool { return !record.Summary().IsOf(job.Tenant()) }); err != nil {
		return needs, fmt.Errorf("finish removing an earlier namespace of this name: %w", err)
	}
	if r.objects, err = r.callAndRender(ctx); err != nil {
		return needs, err
	}
	if len(r.objects) == 0 {
		r.leftovers, err = r.unrendered(ctx)
		needs.Guard = slices.ContainsFunc(r.leftovers, func(ref render.Ref) bool { return r.answersFor(ctx, ref) })
		return needs, err
	}
	for _, o := range r.objects {
		if err := r.survey(ctx, o, &needs); err != nil {
			return needs, fmt.Errorf("%s: %w", o.Ref, err)
		}
	}
	return needs, r.records.SetElsewhere(ctx, r.record, r.followElsewhere(ctx).Insert(r.record.Elsewhere...))
}

// survey adds what one object needs. A kind that cannot be watched stays unrecorded, so that dropping it from the
// spec mends the part.
func (r *Run) survey(ctx context.Context, o render.Object, needs *Needs) error {
	kind := o.Ref.Kind
	if _, unwatched := r.unwatched[kind]; unwatched || o.Spec.Mode == v1alpha1.ModePatch {
		return nil
	}
	stored, err := r.stored(ctx, r.job, o.Ref)
	if err != nil {
		r.unwatched[kind] = err
		return nil //nolint:nilerr // each object of the kind fails with it, and the others go ahead
	}
	if !slices.Contains(r.job.Kinds, kind) && !slices.Contains(needs.Kinds, kind.String()) {
		needs.Kinds = append(needs.Kinds, kind.String())
	}
	looksUp := r.job.Settled && len(r.job.Revision.Lookups) > 0 && o.Owned() && o.Spec.Copy == nil
	held := stored != nil && stored.For != r.job.Key.Namespace
	if !looksUp && !held {
		return nil
	}
	hash, err := ownership.HashOf(o)
	if stored == nil || stored.Hash != hash {
		if needs.Stale = needs.Stale || looksUp; held {
			needs.Holders, r.holders[o.Ref] = append(needs.Holders, stored.For), stored.For
		}
	}
	return err
}

// Apply gives the namespace what is rendered, or takes the Component out of it. It tries
// every object, and removes what is no longer rendered only if all of them worked.
func (r *Run) Apply(ctx context.Context, others Others) error {
	if r.others = others; r.job.Remove {
		return r.remove(ctx)
	}
	patches := r.patching(r.record)
	if err := r.ensureAll(ctx, patches); err != nil {
		return err
	}
	r.Inventory.ForgetLost(r.job.Key.Namespace, r.objects)
	if err := r.prune(ctx); err != nil {
		return err
	}
	if err := patches.undoTheRest(ctx, false); err != nil {
		return err
	}
	if r.job.HoldsPods && r.job.GateClosed && r.Result.Waiting == "" {
		time.Sleep(admissionLag(r.objects))
	}
	return r.hooks.Offboard(ctx, r.record, r.job.Revision.Spec.Hooks, nil)
}

// stored returns what the watch shows of an object of ours, or nil.
func (w *Worker) stored(ctx context.Context, job Job, ref render.Ref) (*ownership.Object, error) {
	owned, err := w.Inventory.Owned(ctx, ref.Kind, job.Key.Namespace)
	if err != nil {
		return nil, err
	}
	return owned.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name}), nil
}

func (r *Run) request(ref render.Ref) apply.Request {
	job := r.job
	return apply.Request{Settled: job.Settled, Case: decide.Case{
		Part: decide.Part{
			Component: job.Key.Component, Namespace: job.Key.Namespace, UID: types.UID(job.Namespace.UID),
			Orphan: job.Orphan, Restoring: job.Restoring,
		},
		Ref: ref, Lost: job.Active, Components: r.others.Components,
	}}
}

func (r *Run) note(ref render.Ref, outcome apply.Outcome) {
	r.Actions[ref] = outcome.Action
	if outcome.Report != nil {
		r.Reports = append(r.Reports, *outcome.Report)
	}
	r.noteAltered(ref, outcome.Altered)
}

func (r *Run) noteAltered(ref render.Ref, paths []string) {
	if len(paths) > 0 {
		r.Result.Altered = append(r.Result.Altered, fmt.Sprintf("%s of %s", strings.Join(paths, ", "), ref))
	}
}

// kindGone reports whether a request failed because the kind's CRD was deleted, and its objects with it.
func kindGone(err error) bool { return meta.IsNoMatchError(err) }
