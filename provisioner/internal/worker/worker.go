// Package worker does one part's work: hooks, objects and patches, and their removal.
package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/apply"
	"github.com/nsonboard/nsonboard/provisioner/internal/hooks"
	"github.com/nsonboard/nsonboard/provisioner/internal/inventory"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
)

// ErrRemovalHeld means that the removal guard waits for approval.
var ErrRemovalHeld = errors.New("the removal waits for approval")

// Job is one run for one namespace.
type Job struct {
	Namespace render.Namespace
	// Revision is what the namespace should have. For a removal it is the latest, or nil.
	Revision *render.Revision
	// Selector is the Component's. A removal needs none.
	Selector labels.Selector
	Orphan   bool
	// Gone means that the namespace is terminating or deleted, and takes its contents along.
	Gone bool
	// Restoring means that the namespace has come from a backup, whose objects may yet follow.
	Restoring bool
	// HoldsPods means that pods rely on the part, and GateClosed that they wait for it now.
	HoldsPods, GateClosed bool
	// Settled means that the part has had this revision and these inputs before.
	Settled bool
	// Recheck means that admission may have altered objects that an earlier run wrote.
	Recheck bool
}

func (j Job) tenant() apply.Tenant {
	return apply.Tenant{Name: j.Namespace.Name, UID: types.UID(j.Namespace.UID), Orphan: j.Orphan, Restoring: j.Restoring, Settled: j.Settled}
}

// Result is how a run ended. Of one that failed, only Altered counts.
type Result struct {
	// Waiting says what the part waits for. It is empty if the part is Active.
	Waiting string
	Objects int
	// Altered tells of each object of which admission has changed or dropped a field that we enforce.
	Altered []string
}

// Fleet is what a Worker must know beyond the one namespace.
type Fleet interface {
	// Members returns the namespaces that the Component serves, and JobOf what one of them should have.
	Members() []string
	JobOf(namespace string) (job Job, member bool)
	// Newer reports whether a Component of that name exists and is newer than ours.
	Newer(component string) bool
	// Kinds returns the kinds of which there may be objects. RecordKinds stores more.
	Kinds() []schema.GroupKind
	RecordKinds(ctx context.Context, kinds []schema.GroupKind) error
	// Copied reports whether some Component has the object as a copy's source.
	Copied(ref render.Ref) bool
	// MayRemove asks the removal guard whether a namespace may lose all its objects.
	MayRemove(namespace string) bool
}

// Worker serves one Component. Runs for one namespace must not overlap.
type Worker struct {
	Inventory *inventory.Inventory
	fleet     Fleet
	records   *records.Store
	hooks     *hooks.Caller
	applier   *apply.Applier
}

// New returns a Worker.
func New(objects *inventory.Inventory, fleet Fleet, store *records.Store, caller *hooks.Caller) *Worker {
	w := &Worker{Inventory: objects, fleet: fleet, records: store, hooks: caller}
	w.applier = apply.New(objects, neighbours{fleet, w})
	return w
}

func (w *Worker) key(namespace string) queue.Key {
	return queue.Key{Component: w.Inventory.Component, Namespace: namespace}
}

// Provision gives a namespace what the revision renders. It tries every
// object, and removes what is no longer rendered only if all of them worked.
func (w *Worker) Provision(ctx context.Context, job Job) (Result, error) {
	name, spec := job.Namespace.Name, &job.Revision.Spec
	w.Inventory.Unfollow(name)
	tenant := records.TenantOf(job.Namespace, job.Restoring)
	if err := w.closeRecords(ctx, job, func(r *records.Record) bool { return !r.IsOf(tenant) }); err != nil {
		return Result{}, fmt.Errorf("finish removing an earlier namespace of this name: %w", err)
	}
	record, err := w.records.Open(ctx, w.key(name), tenant)
	if err != nil {
		return Result{}, err
	}
	objects, err := w.callAndRender(ctx, job, record)
	if err != nil {
		return Result{}, err
	}
	closed, err := w.openKinds(ctx, name, objects)
	if err != nil {
		return Result{}, err
	}

	patches := newPatching(w, record)
	result, err := w.ensureAll(ctx, job, objects, closed, patches)
	if err != nil {
		return result, err
	}
	w.Inventory.Repaired(name)
	if err := w.prune(ctx, job, objects); err != nil {
		return result, err
	}
	if err := patches.undoTheRest(ctx, false); err != nil {
		return result, err
	}
	if job.HoldsPods && job.GateClosed && result.Waiting == "" {
		time.Sleep(admissionLag(objects))
	}
	return result, w.hooks.Offboard(ctx, record, spec.Hooks, nil)
}

// openKinds stores the objects' kinds before any is made, so that a later
// process can find them. A kind that cannot be watched stays unrecorded, so
// that dropping it from the spec mends the part. It is returned with its error, so that the
// other objects are still tried.
func (w *Worker) openKinds(ctx context.Context, namespace string, objects []render.Object) (closed map[schema.GroupKind]error, err error) {
	recorded := w.fleet.Kinds()
	var missing []schema.GroupKind
	closed = map[schema.GroupKind]error{}
	for _, o := range objects {
		if o.Spec.Mode == v1alpha1.ModePatch || slices.Contains(recorded, o.Ref.Kind) || slices.Contains(missing, o.Ref.Kind) || closed[o.Ref.Kind] != nil {
			continue
		}
		if _, err := w.Inventory.Owned(ctx, o.Ref.Kind, namespace); err != nil {
			closed[o.Ref.Kind] = err
		} else {
			missing = append(missing, o.Ref.Kind)
		}
	}
	if len(missing) == 0 {
		return closed, nil
	}
	return closed, w.fleet.RecordKinds(ctx, missing)
}

// known returns a namespace's objects of every recorded kind. A watch that is not in sync is an error, never an empty list.
func (w *Worker) known(ctx context.Context, namespace string) ([]render.Ref, error) {
	if err := w.WatchRecorded(ctx, namespace); err != nil {
		return nil, err
	}
	return w.Inventory.Objects(namespace), nil
}

// WatchRecorded waits until each recorded kind is watched for a namespace, or is gone from the cluster.
func (w *Worker) WatchRecorded(ctx context.Context, namespace string) error {
	for _, kind := range w.fleet.Kinds() {
		if _, err := w.Inventory.Owned(ctx, kind, namespace); err != nil && !kindGone(err) {
			return err
		}
	}
	return nil
}

// kindGone reports whether a request failed because the kind's CRD was deleted, and its objects with it.
func kindGone(err error) bool { return meta.IsNoMatchError(err) }

// Missing returns an object that the job's revision gives the namespace and that it lacks, if there is one. It writes nothing.
func (w *Worker) Missing(ctx context.Context, job Job) (missing *render.Ref, err error) {
	objects, renderErr := w.renderRecorded(job)
	if renderErr != nil {
		return nil, nil //nolint:nilerr // the inputs have changed since, and the part's next run reports it
	}
	for _, o := range objects {
		if o.Spec.Mode == v1alpha1.ModePatch {
			continue
		}
		owned, err := w.Inventory.Owned(ctx, o.Ref.Kind, job.Namespace.Name)
		if err != nil && !kindGone(err) {
			return nil, fmt.Errorf("%s: %w", o.Ref, err)
		}
		if err != nil || owned.Get(mirror.Key{Namespace: o.Ref.Namespace, Name: o.Ref.Name}) == nil {
			return &o.Ref, nil
		}
	}
	return nil, nil
}
