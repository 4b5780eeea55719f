// Package worker does one part's work: hooks, objects and patches, and their removal.
package worker

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/lru"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Job is a core.Job with its revision compiled.
type Job struct {
	core.Job
	Revision *render.Revision
}

func (j Job) tenant() apply.Tenant {
	return apply.Tenant{Name: j.Namespace.Name, UID: types.UID(j.Namespace.UID), Orphan: j.Orphan, Restoring: j.Restoring, Settled: j.Settled, Active: j.Active}
}

// Cluster is what a Worker must know beyond the one namespace.
type Cluster interface {
	// Members returns the namespaces that the Component serves, and JobOf what one of them should have.
	Members() []string
	JobOf(namespace string) (job Job, member bool)
	// Component returns nil if there is none of the name.
	Component(name string) *v1alpha1.Component
	// RecordKinds adds to the Component's status.kinds.
	RecordKinds(ctx context.Context, kinds []string) error
	// Sources returns what the Components copy, but for those that are being deleted.
	Sources() []render.Source
	// AskRemoval returns nil if the removal guard lets a namespace lose all its objects.
	AskRemoval(ctx context.Context, namespace string) error
	// Report tells people of a change.
	Report(ctx context.Context, report apply.Report)
}

// Worker serves one Component. Runs for one namespace must not overlap.
type Worker struct {
	Inventory *inventory.Inventory
	cluster   Cluster
	records   *records.Store
	hooks     *hooks.Caller
	applier   *apply.Applier
	// failedRenders holds the latest of each namespace.
	failedRenders *lru.Cache
}

// New returns a Worker.
func New(objects *inventory.Inventory, cluster Cluster, store *records.Store, caller *hooks.Caller) *Worker {
	w := &Worker{Inventory: objects, cluster: cluster, records: store, hooks: caller, failedRenders: lru.New(16384)}
	w.applier = apply.New(objects, neighbours{cluster, w})
	return w
}

func (w *Worker) key(namespace string) queue.Key {
	return queue.Key{Component: w.Inventory.Component, Namespace: namespace}
}

// Provision gives a namespace what the revision renders. It tries every
// object, and removes what is no longer rendered only if all of them worked.
func (w *Worker) Provision(ctx context.Context, job Job) (result core.Result, err error) {
	name, spec := job.Namespace.Name, &job.Revision.Spec
	w.Inventory.Unfollow(name)
	tenant := job.Tenant()
	if err := w.closeRecords(ctx, job, &result, func(r *records.Record) bool { return !r.Summary().IsOf(tenant) }); err != nil {
		return result, fmt.Errorf("finish removing an earlier namespace of this name: %w", err)
	}
	record, err := w.records.Open(ctx, w.key(name), tenant)
	if err != nil {
		return result, err
	}
	objects, err := w.callAndRender(ctx, job, record)
	if err != nil {
		return result, err
	}
	closed, err := w.openKinds(ctx, name, objects)
	if err != nil {
		return result, err
	}

	patches := newPatching(w, record, &result)
	if err := w.ensureAll(ctx, job, objects, closed, patches); err != nil {
		return result, err
	}
	w.Inventory.ForgetLost(name, objects)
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
	recorded := w.recordedKinds()
	var missing []string
	closed = map[schema.GroupKind]error{}
	for _, o := range objects {
		if o.Spec.Mode == v1alpha1.ModePatch || slices.Contains(recorded, o.Ref.Kind) || slices.Contains(missing, o.Ref.Kind.String()) || closed[o.Ref.Kind] != nil {
			continue
		}
		if _, err := w.Inventory.Owned(ctx, o.Ref.Kind, namespace); err != nil {
			closed[o.Ref.Kind] = err
		} else {
			missing = append(missing, o.Ref.Kind.String())
		}
	}
	if len(missing) == 0 {
		return closed, nil
	}
	return closed, w.cluster.RecordKinds(ctx, missing)
}

func (w *Worker) recordedKinds() []schema.GroupKind {
	return inventory.RecordedKinds(w.cluster.Component(w.Inventory.Component))
}

// known returns a namespace's objects of every recorded kind. A watch that is not in sync is an error, never an empty list.
func (w *Worker) known(ctx context.Context, namespace string) ([]render.Ref, error) {
	if err := w.watchRecorded(ctx, namespace); err != nil {
		return nil, err
	}
	return w.Inventory.Objects(namespace), nil
}

// watchRecorded waits until each recorded kind is watched for a namespace, or is gone from the cluster.
func (w *Worker) watchRecorded(ctx context.Context, namespace string) error {
	for _, kind := range w.recordedKinds() {
		if _, err := w.Inventory.Owned(ctx, kind, namespace); err != nil && !kindGone(err) {
			return err
		}
	}
	return nil
}

// kindGone reports whether a request failed because the kind's CRD was deleted, and its objects with it.
func kindGone(err error) bool { return meta.IsNoMatchError(err) }
