// Package worker does one part's work: hooks, objects and patches, and their removal.
//
// A run has two halves. Prepare renders, and says what the rest needs and would take away. Once the caller has seen to that, Apply writes.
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
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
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
	// noted holds the UIDs of the patched objects that this process has left a note on.
	noted *lru.Cache
}

// New returns a Worker.
func New(objects *inventory.Inventory, namespaces *mirror.Mirror[corev1.Namespace], store *records.Store, caller *hooks.Caller) *Worker {
	return &Worker{
		Inventory: objects, namespaces: namespaces, records: store, hooks: caller,
		applier: apply.New(objects, store), failedRenders: lru.New(16384), noted: lru.New(16384),
	}
}

// Job is a core.Job with its revision compiled.
type Job struct {
	core.Job
	Revision, Latest *render.Revision
	// Kinds are those in the Component's status.
	Kinds []schema.GroupKind
}

// Needs is what must come before Apply.
type Needs struct {
	// Kinds must be stored in the Component's status, so that a later process can find their objects.
	Kinds []string
	// Rendering is for the core to compare later ones with.
	Rendering core.Rendering
	// Survey is for the core to consent to. It is nil if a watch that it takes is broken.
	Survey *core.Surveyed
}

// Run is one Job under way. What it has done so far stands in it, even after an error.
type Run struct {
	Result  core.Result
	Reports []apply.Report
	Actions map[render.Ref]decide.Action
	// Heirs has the Component that is to take over each of some objects.
	Heirs map[render.Ref]string
	// Unclaimed is Result.Left, less what waits for an heir.
	Unclaimed string

	*Worker
	job     Job
	others  Others
	record  *records.Record
	objects []render.Object
	failed  *failures
	neutral func() render.Neutral
	// unanswered means that a hook has failed, and that the objects are rendered from its answer before.
	unanswered bool
	// unwatched holds the rendered kinds that cannot be watched, with why.
	unwatched map[schema.GroupKind]error
	// neighbours holds the other parts of some namespaces, as they were when first asked for.
	neighbours map[string][]*neighbour
	// surveyed holds the names of the losses that the core was asked to consent to.
	surveyed sets.Set[string]
	consent  core.Consent
	// verdict holds unless there is a shareErr.
	verdict  budget.Verdict
	shareErr error
}

// NewRun returns a Run that has yet to be prepared.
func (w *Worker) NewRun(job Job, others Others) *Run {
	return &Run{
		Worker: w, job: job, others: others, failed: &failures{}, Actions: map[render.Ref]decide.Action{}, Heirs: map[render.Ref]string{},
		unwatched: map[schema.GroupKind]error{}, neighbours: map[string][]*neighbour{}, surveyed: sets.New[string](),
	}
}

// Prepare calls the hooks and renders. Of the namespace's objects it writes only marks.
func (r *Run) Prepare(ctx context.Context) (needs Needs, err error) {
	job := r.job
	r.Inventory.Unfollow(job.Key.Namespace)
	if job.Remove {
		// The record of a namespace that is gone has no heir, and is closed like an earlier one's.
		r.record = &records.Record{Key: job.Key}
		if !job.Gone {
			r.record = r.records.ForRemoval(job.Key, job.Tenant())
		}
		r.reclaim(ctx)
		r.failed.add(schema.GroupKind{}, r.claimPatches(ctx))
		return Needs{Survey: r.surveyLosses(ctx)}, nil
	}
	if r.record, err = r.records.Open(ctx, job.Key, job.Tenant()); err != nil {
		return needs, err
	}
	if err := r.closeOtherRecords(ctx, nil); err != nil {
		return needs, fmt.Errorf("finish removing an earlier namespace of this name: %w", err)
	}
	r.failed.add(schema.GroupKind{}, r.claimPatches(ctx))
	needs.Rendering, err = r.render(ctx)
	if r.reclaim(ctx); err != nil {
		return needs, append(cause.ListError{err}, r.failed.all...).Err()
	}
	for _, o := range r.objects {
		r.survey(ctx, o, &needs)
	}
	needs.Survey = r.surveyLosses(ctx)
	return needs, r.records.SetElsewhere(ctx, r.record, r.followElsewhere(ctx).Insert(r.record.Elsewhere...))
}

// survey adds what one object needs. A kind that cannot be watched stays unrecorded, so that dropping it from the
// spec mends the part.
func (r *Run) survey(ctx context.Context, o render.Object, needs *Needs) {
	kind := o.Ref.Kind
	if _, unwatched := r.unwatched[kind]; unwatched || o.Spec.Mode == v1alpha1.ModePatch {
		return
	}
	if _, err := r.Inventory.Owned(ctx, kind, r.job.Key.Namespace); err != nil {
		r.unwatched[kind] = err // each object of the kind fails with it, and the others go ahead
	} else if !slices.Contains(r.job.Kinds, kind) && !slices.Contains(needs.Kinds, kind.String()) {
		needs.Kinds = append(needs.Kinds, kind.String())
	}
}

// Apply gives the namespace what is rendered, trying every object, and then takes away what it has consent to.
func (r *Run) Apply(ctx context.Context, consent core.Consent) error {
	r.consent = consent
	clear(r.neighbours) // the consent may have been a while in coming
	patches := r.patching(r.record)
	if render.AskIn(r.objects) == nil { // or else the quota fails for it
		r.failed.add(budget.QuotaKind, r.shareErr)
	}
	if err := r.ensureAll(ctx, patches); err != nil {
		return err
	}
	if r.takeAway(ctx, patches, r.failed); len(r.failed.all) > 0 {
		return r.failed.all.Err()
	}
	if !r.job.Remove && r.job.HoldsPods && r.job.GateClosed && r.Result.Waiting == "" {
		time.Sleep(admissionLag(r.objects))
	}
	if r.job.Remove || r.job.Restoring {
		return nil
	}
	return r.relieveMissing(ctx)
}

// stored returns what the watch shows of an object of ours, or nil.
func (w *Worker) stored(ctx context.Context, job Job, ref render.Ref) (*ownership.Object, error) {
	owned, err := w.Inventory.Owned(ctx, ref.Kind, job.Key.Namespace)
	if err != nil {
		return nil, err
	}
	return owned.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name}), nil
}

func (r *Run) request(ctx context.Context, ref render.Ref) apply.Request {
	job := r.job
	part := decide.Part{
		Component: job.Key.Component, Namespace: job.Key.Namespace, UID: types.UID(job.Namespace.UID),
		Orphan: job.Orphan, Restoring: job.Restoring, Origin: job.Origin, Exiting: job.Exiting,
		LeavesBudget: job.Remove && !job.Deleting && (job.Revision == nil || job.Revision.Budgeted),
	}
	return apply.Request{
		Case:    decide.Case{Part: part, Ref: ref, Lost: job.Active && r.Result.Change == nil, Agreed: job.Active && job.Settled},
		Settled: job.Settled, Unproven: job.Unproven, Edited: job.Edited,
		HolderOf: func(stored *ownership.Object) *decide.Holder { return r.holderOf(ctx, ref, stored) },
	}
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
