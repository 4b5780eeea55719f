package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// render gives the run its objects, and sums them up.
func (r *Run) render(ctx context.Context) (core.Rendering, error) {
	job := r.job
	params, in, err := r.read(ctx, job) // first, so that no hook hears of a namespace whose lookup is missing
	sifted := attempt{in: in, err: err}
	if err == nil {
		r.objects, err = r.callAndRender(ctx, params, in)
		// What a hook has failed on must not pass for a difference when the part is sifted.
		if sifted.objects = r.objects; err != nil {
			sifted = r.renderAsAnswered(job, params, in)
		}
	}
	rendering, tenants := r.sumUp(ctx, job, sifted)
	if tenants && cause.Reason(err) == cause.Reason(sifted.err) {
		err = blameTenant(err)
	}
	r.neutral = sync.OnceValue(func() render.Neutral {
		in.Hooks, _ = hooks.Outputs(r.record, job.Revision.Spec.Hooks, params)
		return job.Revision.WithoutTenant(in, r.Inventory.Reader(ctx, job.Key.Namespace))
	})
	return rendering, err
}

func blameTenant(err error) error {
	return &cause.Error{Reason: cause.Reason(err), Blame: cause.TenantInput, Err: err}
}

// callAndRender makes the hook calls that are owed, and renders the objects with their outputs.
func (r *Run) callAndRender(ctx context.Context, params map[string]string, in render.Input) ([]render.Object, error) {
	job, wanted := r.job, r.job.Revision.Spec.Hooks
	_, answeredEarlier := hooks.Outputs(r.record, wanted, params)
	if err := r.inheritCalls(); err != nil {
		return nil, err
	}
	if err := r.hooks.Onboard(ctx, r.record, wanted, params, job.Tenant().Requester); err != nil {
		return r.renderUnanswered(in, err)
	}
	in.Hooks, _ = hooks.Outputs(r.record, wanted, params)
	objects, err := r.renderOnce(job.Revision, in)
	// Only the hook can mend a missing output, so each retry asks it again.
	if missing, ok := errors.AsType[*render.MissingOutputError](err); ok && answeredEarlier && kube.DryRunOf(ctx) == nil {
		if err := r.hooks.Repeat(ctx, r.record, missing.Hooks); err != nil {
			return nil, err
		}
		in.Hooks, _ = hooks.Outputs(r.record, wanted, params)
		return r.renderOnce(job.Revision, in)
	}
	return objects, err
}

// renderUnanswered renders from the hooks' last answers, so that access ends while an outside system is down. Nothing is given meanwhile.
func (r *Run) renderUnanswered(in render.Input, hookErr error) (objects []render.Object, err error) {
	if in.Hooks, r.unanswered = hooks.LastOutputs(r.record, r.job.Revision.Spec.Hooks); !r.unanswered {
		return nil, hookErr
	}
	if objects, err = r.renderOnce(r.job.Revision, in); err != nil {
		return nil, hookErr // its answer may be what the rendering lacks
	}
	r.failed.add(schema.GroupKind{}, hookErr)
	return objects, nil
}

// renderRecorded renders with the outputs on record, and calls no hook.
func (w *Worker) renderRecorded(ctx context.Context, job Job) ([]render.Object, error) {
	if job.Revision == nil {
		return nil, errors.New("its revision is not known")
	}
	params, in, err := w.read(ctx, job)
	if err != nil {
		return nil, err
	}
	in.Hooks, _ = hooks.Outputs(w.records.For(job.Key, job.Namespace.UID), job.Revision.Spec.Hooks, params)
	return w.renderOnce(job.Revision, in)
}

func (w *Worker) read(ctx context.Context, job Job) (params map[string]string, in render.Input, err error) {
	if in, err = job.Revision.Read(job.Namespace, job.Audience, job.Now, w.Inventory.Reader(ctx, job.Key.Namespace)); err == nil {
		params, err = job.Revision.Params(job.Namespace)
	}
	return params, in, err
}

// failedRender spares each retry an expression that has used up its whole cost.
type failedRender struct {
	inputs string
	clock  render.Clock
	err    error
}

func (w *Worker) renderOnce(revision *render.Revision, in render.Input) ([]render.Object, error) {
	inputs := func() string {
		all := in
		all.Clock = nil
		all.Namespace.Labels, all.Namespace.Annotations = nsmeta.OnlyInputs(in.Namespace.Labels), nsmeta.OnlyInputs(in.Namespace.Annotations)
		return nsmeta.Digest(fmt.Append(nil, revision.Hash(in.Namespace), all))
	}
	cached, _ := w.failedRenders.Get(in.Namespace.Name)
	if failed, ok := cached.(failedRender); ok && failed.inputs == inputs() && (failed.clock.Next.IsZero() || in.Clock.Now.Before(failed.clock.Next)) {
		in.Clock.Last, in.Clock.Next = failed.clock.Last, failed.clock.Next
		return nil, failed.err
	}
	objects, err := revision.Render(in)
	if err != nil && cause.Reason(err) == v1alpha1.ReasonRenderFailed {
		w.failedRenders.Add(in.Namespace.Name, failedRender{inputs(), *in.Clock, err})
	}
	return objects, err
}

// pruneSettings tells what a revision says of each object. Its marks say so too, but only if the namespace has had that revision.
func (w *Worker) pruneSettings(ctx context.Context, job Job) func(render.Ref) *bool {
	if !job.Revision.SetsPrune() {
		return func(render.Ref) *bool { return nil }
	}
	// A namespace that leaves may well have lost the inputs. Then only the names that are written out count.
	objects, _ := w.renderRecorded(ctx, job)
	return func(ref render.Ref) *bool { return job.Revision.Prune(ref, objects) }
}
