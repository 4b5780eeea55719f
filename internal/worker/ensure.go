package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// ensureAll notes each object's failure. Its own error ends the run, which is overtaken.
func (r *Run) ensureAll(ctx context.Context, patches *patching) error {
	r.Result.Objects = len(r.objects)
	for _, o := range r.objects {
		if r.failed.gaveUp(o.Ref.Kind) {
			r.noteMissing(ctx, o)
			continue
		}
		var waiting string
		var err error
		if o.Spec.Mode == v1alpha1.ModePatch && o.Err == nil && !r.unanswered {
			waiting, err = patches.apply(ctx, o)
		} else if waiting, err = r.ensure(ctx, o); err != nil && (o.Ref.Name != "" || o.Selector != nil) {
			err = fmt.Errorf("%s: %w", o.Ref, err)
		}
		if err != nil && cause.Reason(err) == v1alpha1.ReasonConflict && r.isOutdated(ctx, o) {
			r.Result.Again, err = true, errors.Join(core.ErrOvertaken, err)
		}
		if errors.Is(err, core.ErrOvertaken) || (o.Ref.Namespace == r.job.Key.Namespace && apply.NamespaceGone(err)) {
			return errors.Join(core.ErrOvertaken, err)
		}
		if err != nil && slices.Contains([]string{v1alpha1.ReasonInvalidObject, v1alpha1.ReasonRenderFailed}, cause.Reason(err)) && r.neutral().Differs(o) {
			err = blameTenant(err)
		}
		if r.failed.add(o.Ref.Kind, render.Redact(err, o.Content)); err != nil || r.unanswered {
			r.noteMissing(ctx, o)
		}
		r.Result.Waiting = cmp.Or(r.Result.Waiting, waiting)
	}
	slices.Sort(r.Result.Altered)
	return nil
}

// isOutdated reports whether an object would be rendered otherwise by now. Those who share it may already go by the newer data.
func (r *Run) isOutdated(ctx context.Context, o render.Object) bool {
	if !r.job.Revision.ReadsData || !o.Owned() {
		return false
	}
	now := &neighbour{Neighbour: Neighbour{Worker: r.Worker}, rendered: map[*render.Revision]rendering{}}
	fresh, _ := now.hashIn(ctx, &r.job, o.Ref)
	had, err := ownership.HashOf(o)
	return err == nil && fresh != had && fresh != decide.Unrenderable
}

// noteMissing is for an object that was not written, and may have been meant to replace another.
func (r *Run) noteMissing(ctx context.Context, o render.Object) {
	if o.Owned() && r.unwatched[o.Ref.Kind] == nil {
		if stored, err := r.stored(ctx, r.job, o.Ref); err == nil && stored != nil {
			return
		}
	}
	r.failed.missing = append(r.failed.missing, o.Ref.Kind)
}

func (r *Run) ensure(ctx context.Context, o render.Object) (waiting string, err error) {
	if err := r.unwatched[o.Ref.Kind]; err != nil {
		return "", err
	}
	if r.unanswered && o.Err == nil {
		return "", r.applier.Revoke(ctx, r.request(ctx, o.Ref), o)
	}
	if o.Spec.Mode == v1alpha1.ModeInitial && o.Ref.Name != "" && !r.unanswered {
		return r.ensureInitial(ctx, o)
	}
	if o.Spec.ReadyWhen != "" {
		r.Inventory.Follow(r.job.Key.Namespace, o.Ref)
	}
	if o.Ask != nil {
		return r.ensureQuota(ctx, o)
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
	request := r.request(ctx, o.Ref)
	if o.Ask != nil {
		request.Verdict = &r.verdict
	}
	outcome, err := r.applier.Ensure(ctx, request, o)
	if r.note(o.Ref, outcome); outcome.Action == decide.Wait {
		waiting, r.Result.Lingers = o.Ref.String()+" "+outcome.Why, true
	}
	return waiting, err
}
