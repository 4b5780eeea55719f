package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// prune removes the objects that are no longer rendered.
func (w *Worker) prune(ctx context.Context, job Job, rendered []render.Object) error {
	known, err := w.known(ctx, job.Namespace.Name)
	if err != nil {
		return fmt.Errorf("look for objects to prune: %w", err)
	}
	wanted := make(map[render.Ref]bool, len(rendered))
	for _, o := range rendered {
		wanted[o.Ref] = o.Owned()
	}
	stale := slices.DeleteFunc(known, func(ref render.Ref) bool { return wanted[ref] })
	if len(rendered) == 0 && len(stale) > 0 {
		if err := w.cluster.AskRemoval(ctx, job.Namespace.Name); err != nil {
			return err
		}
	}
	// An object that is now patched or Initial has become someone else's to keep.
	return w.removeAll(ctx, job, stale, func(ref render.Ref) bool {
		_, rendered := wanted[ref]
		return rendered
	})
}

// Remove takes the Component out of a namespace: objects first, then patches, then hooks.
func (w *Worker) Remove(ctx context.Context, job Job) (result core.Result, err error) {
	name := job.Namespace.Name
	if !job.Gone && !job.Orphan {
		if err := w.cluster.AskRemoval(ctx, name); err != nil {
			return result, err
		}
	}
	w.Inventory.Unfollow(name)
	if !job.Gone || !w.Inventory.PerNamespace {
		known, err := w.known(ctx, name)
		if err != nil {
			return result, fmt.Errorf("look for objects to remove: %w", err)
		}
		known = slices.DeleteFunc(known, func(ref render.Ref) bool { return job.Gone && ref.Namespace == name })
		if err := w.removeAll(ctx, job, known, func(render.Ref) bool { return job.Orphan }); err != nil {
			return result, err
		}
	}
	err = w.closeRecords(ctx, job, &result, func(*records.Record) bool { return true })
	return result, err
}

func (w *Worker) removeAll(ctx context.Context, job Job, refs []render.Ref, release func(render.Ref) bool) error {
	var failures failures
	for _, ref := range slices.Backward(refs) {
		if failures.gaveUp(ref.Kind) {
			continue
		}
		stays := release(ref)
		if !stays {
			var err error
			if stays, err = w.isSource(ctx, ref); err != nil {
				failures.add(ref.Kind, fmt.Errorf("see whether %s is copied: %w", ref, err))
				continue
			}
		}
		prune := w.pruneSetting(ctx, job, ref)
		if stays {
			prune = new(false)
		}
		if err := w.applier.Remove(ctx, job.tenant(), ref, prune); !kindGone(err) {
			failures.add(ref.Kind, err)
		}
	}
	return failures.err()
}

// closeRecords undoes what the chosen records tell of, and deletes them.
func (w *Worker) closeRecords(ctx context.Context, job Job, result *core.Result, chosen func(*records.Record) bool) error {
	var latest []v1alpha1.Hook
	if job.Revision != nil {
		latest = job.Revision.Spec.Hooks
	}
	for _, record := range w.records.Of(w.key(job.Namespace.Name)) {
		if !chosen(record) {
			continue
		}
		if !job.Orphan {
			gone := job.Gone || record.UID != job.Namespace.UID
			if err := newPatching(w, record, result).undoTheRest(ctx, gone); err != nil {
				return err
			}
			if err := w.hooks.Offboard(ctx, record, nil, latest); err != nil {
				return err
			}
		}
		if err := w.records.Delete(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
