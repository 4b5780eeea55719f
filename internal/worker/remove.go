package worker

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// prune removes the objects that are no longer rendered, and then takes them off the record.
func (r *Run) prune(ctx context.Context) (err error) {
	if len(r.objects) > 0 {
		if r.leftovers, err = r.unrendered(ctx); err != nil {
			return err
		}
	}
	defer r.doneLeaving(ctx)
	if err := r.removeAll(ctx, r.leftovers); err != nil {
		return err
	}
	return r.records.SetElsewhere(ctx, r.record, r.followElsewhere(ctx))
}

// remove takes the Component out of a namespace: objects first, then patches, then hooks.
func (r *Run) remove(ctx context.Context) error {
	r.Inventory.Unfollow(r.job.Key.Namespace)
	defer r.doneLeaving(ctx)
	if !r.job.Gone || !r.Inventory.PerNamespace {
		refs, err := r.unrendered(ctx)
		if err == nil {
			err = r.removeAll(ctx, refs)
		}
		if err != nil {
			return err
		}
	}
	return r.closeRecords(ctx, func(*records.Record) bool { return true })
}

// doneLeaving does nothing in a dry run, where the record never comes to say that the part has left.
func (r *Run) doneLeaving(ctx context.Context) {
	if kube.DryRunOf(ctx) == nil {
		r.records.SetLeaving(r.job.Key, nil)
	}
}

// unrendered returns the objects that the part may have, and does not own any more.
// A watch that is not in sync is an error, never an empty list.
func (r *Run) unrendered(ctx context.Context) ([]render.Ref, error) {
	namespace := r.job.Key.Namespace
	if err := r.watchRecorded(ctx, r.job.Kinds, namespace); err != nil {
		return nil, fmt.Errorf("look for objects to remove: %w", err)
	}
	refs := r.Inventory.Inside(namespace)
	for _, record := range r.records.Of(r.job.Key) {
		for _, key := range record.Elsewhere {
			if ref := render.ParseRef(key); !slices.Contains(refs, ref) {
				refs = append(refs, ref)
			}
		}
	}
	owned := make(map[render.Ref]bool, len(r.objects))
	for _, o := range r.objects {
		owned[o.Ref] = o.Owned()
	}
	return slices.DeleteFunc(refs, func(ref render.Ref) bool { return owned[ref] || (r.job.Gone && ref.Namespace == namespace) }), nil
}

// answersFor is true in doubt.
func (r *Run) answersFor(ctx context.Context, ref render.Ref) bool {
	stored, err := r.stored(ctx, r.job, ref)
	return err != nil || (stored != nil && stored.For == r.job.Key.Namespace)
}

// watchRecorded waits until each kind is watched for a namespace, or is gone from the cluster.
func (w *Worker) watchRecorded(ctx context.Context, kinds []schema.GroupKind, namespace string) error {
	for _, kind := range kinds {
		if _, err := w.Inventory.Owned(ctx, kind, namespace); err != nil && !kindGone(err) {
			return err
		}
	}
	return nil
}

func (r *Run) removeAll(ctx context.Context, refs []render.Ref) error {
	if len(refs) == 0 {
		return nil
	}
	r.records.SetLeaving(r.job.Key, refs)
	var failed failures
	prune := r.pruneSettings(ctx, r.job)
	for _, ref := range slices.Backward(refs) {
		if failed.gaveUp(ref.Kind) {
			continue
		}
		if err := r.removeOne(ctx, ref, prune(ref)); err != nil && !kindGone(err) {
			failed.add(ref.Kind, fmt.Errorf("remove %s: %w", ref, err))
		}
	}
	return failed.all.Err()
}

func (r *Run) removeOne(ctx context.Context, ref render.Ref, prune *bool) (err error) {
	request := r.request(ref)
	request.Prune = prune
	// An object that is still rendered is now patched or Initial, and so someone else's to keep.
	request.Needed = (r.job.Remove && r.job.Orphan) || slices.ContainsFunc(r.objects, func(o render.Object) bool { return o.Ref == ref })
	if !request.Needed {
		if request.Needed, err = r.isSource(ctx, ref); err != nil {
			return fmt.Errorf("see whether it is copied: %w", err)
		}
	}
	outcome, err := r.applier.Remove(ctx, request)
	r.note(ref, outcome)
	return err
}

// isSource reports whether some Component copies an object, so that it must stay.
func (r *Run) isSource(ctx context.Context, ref render.Ref) (bool, error) {
	var set labels.Set
	if slices.ContainsFunc(r.others.Sources, func(from render.Source) bool { return from.Ref == render.Ref{Kind: ref.Kind, Namespace: ref.Namespace} }) {
		stored, err := r.Inventory.Client.Handle(ref, "v1", kube.OwnVerbs).Get(ctx)
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		set = stored.GetLabels()
	}
	return slices.ContainsFunc(r.others.Sources, func(from render.Source) bool { return from.Matches(ref, set) }), nil
}

// closeRecords undoes what the chosen records tell of, and deletes them.
func (r *Run) closeRecords(ctx context.Context, chosen func(*records.Record) bool) error {
	job := r.job
	var latest []v1alpha1.Hook
	if job.Revision != nil {
		latest = job.Revision.Spec.Hooks
	}
	for _, record := range r.records.Of(job.Key) {
		if !chosen(record) {
			continue
		}
		if !job.Orphan {
			gone := job.Gone || record.UID != job.Namespace.UID
			if err := r.patching(record).undoTheRest(ctx, gone); err != nil {
				return err
			}
			if err := r.hooks.Offboard(ctx, record, nil, latest); err != nil {
				return err
			}
		}
		if err := r.records.Delete(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
