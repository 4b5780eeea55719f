package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func (r *Run) ensureAll(ctx context.Context, patches *patching) error {
	r.Result.Objects = len(r.objects)
	var failed failures
	for _, o := range r.objects {
		if failed.gaveUp(o.Ref.Kind) {
			continue
		}
		var waiting string
		var err error
		if o.Spec.Mode == v1alpha1.ModePatch {
			waiting, err = patches.apply(ctx, o)
		} else if waiting, err = r.ensure(ctx, o); err != nil {
			err = fmt.Errorf("%s: %w", o.Ref, err)
		}
		if o.Ref.Namespace == r.job.Key.Namespace && apply.NamespaceGone(err) {
			return errors.Join(core.ErrOvertaken, err)
		}
		failed.add(o.Ref.Kind, render.Redact(err, o.Content))
		r.Result.Waiting = cmp.Or(r.Result.Waiting, waiting)
	}
	slices.Sort(r.Result.Altered)
	return failed.all.Err()
}

func (r *Run) ensure(ctx context.Context, o render.Object) (waiting string, err error) {
	if err := r.unwatched[o.Ref.Kind]; err != nil {
		return "", err
	}
	if o.Spec.Mode == v1alpha1.ModeInitial {
		return r.ensureInitial(ctx, o)
	}
	if o.Spec.ReadyWhen != "" {
		r.Inventory.Follow(r.job.Key.Namespace, o.Ref)
	}
	if waiting, err = r.write(ctx, o); waiting != "" || err != nil {
		return waiting, err
	}
	return r.await(ctx, o)
}

func (r *Run) write(ctx context.Context, o render.Object) (waiting string, err error) {
	if o.Err != nil {
		return "", o.Err
	}
	request := r.request(o.Ref)
	request.Rendered = r.holdersHash(ctx, o.Ref)
	outcome, err := r.applier.Ensure(ctx, request, o)
	if r.note(o.Ref, outcome); outcome.Action == decide.AwaitRestore {
		waiting = fmt.Sprintf("Waiting for %s to be restored. To have it made anew, remove the namespace's annotation %s",
			o.Ref, v1alpha1.AnnotationRestoring)
	}
	return waiting, err
}

// ensureInitial makes an object unless the record says that the namespace has had it. The record
// comes second, so that a crash cannot lose the object: the next run finds it there.
func (r *Run) ensureInitial(ctx context.Context, o render.Object) (waiting string, err error) {
	namespace := r.job.Key.Namespace
	if !slices.Contains(r.record.Initial, o.Ref.Key()) {
		// What a restored part had is in the backup, or was deleted before it.
		if !r.job.Restored {
			waiting, err = r.write(ctx, o)
		}
		if waiting != "" {
			return waiting, r.Inventory.FollowTarget(ctx, namespace, o.Ref)
		} else if err != nil {
			return "", err
		}
		r.record.Initial = append(slices.Clip(r.record.Initial), o.Ref.Key())
		if err := r.records.Save(ctx, r.record); err != nil {
			return "", err
		}
	}
	if o.Spec.ReadyWhen == "" {
		return "", nil
	}
	if err := r.Inventory.FollowTarget(ctx, namespace, o.Ref); err != nil {
		return "", err
	}
	waiting, err = r.await(ctx, o)
	return waiting, client.IgnoreNotFound(err) // it is the tenant's to delete, or a finished Job that was cleaned up
}
