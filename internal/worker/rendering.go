package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// callAndRender makes the hook calls that are owed, and renders the objects with their outputs.
func (w *Worker) callAndRender(ctx context.Context, job Job, record *records.Record) ([]render.Object, error) {
	params, err := job.Revision.Params(job.Namespace)
	if err != nil {
		return nil, err
	}
	in, err := w.input(ctx, job) // first, so that no hook hears of a namespace whose lookup is missing
	if err != nil {
		return nil, err
	}
	wanted := job.Revision.Spec.Hooks
	_, answeredEarlier := hooks.Outputs(record, wanted, params)
	if err := w.hooks.Onboard(ctx, record, wanted, params, job.Namespace.Annotations[v1alpha1.AnnotationRequestedBy]); err != nil {
		return nil, err
	}
	in.Hooks, _ = hooks.Outputs(record, wanted, params)
	objects, err := w.render(ctx, job, in)

	// Only the hook can mend a missing output, so each retry asks it again.
	if missing, ok := errors.AsType[*render.MissingOutputError](err); ok && answeredEarlier && kube.DryRunOf(ctx) == nil {
		if err := w.hooks.Repeat(ctx, record, missing.Hooks); err != nil {
			return nil, err
		}
		in.Hooks, _ = hooks.Outputs(record, wanted, params)
		objects, err = w.render(ctx, job, in)
	}
	if err != nil {
		return nil, err
	}
	if job.Settled && len(job.Revision.Lookups) > 0 && slices.ContainsFunc(objects, func(o render.Object) bool { return w.stale(ctx, job, o) }) {
		w.Inventory.Tell(func() core.Event { return core.FoundStale{Key: job.Key} })
	}
	return objects, job.Revision.CheckSettles(in, job.Selector, job.Match, objects)
}

// stale reports whether an object is stored for other content. Its errors come up again when the object is applied.
func (w *Worker) stale(ctx context.Context, job Job, o render.Object) bool {
	if !o.Owned() || o.Spec.Copy != nil {
		return false
	}
	owned, watchErr := w.Inventory.Owned(ctx, o.Ref.Kind, job.Namespace.Name)
	hash, err := ownership.HashOf(o)
	if watchErr != nil || err != nil {
		return true
	}
	stored := owned.Get(mirror.Key{Namespace: o.Ref.Namespace, Name: o.Ref.Name})
	return stored == nil || stored.Hash != hash
}

// failedRender spares each retry an expression that has used up its whole cost.
type failedRender struct {
	inputs string
	err    error
}

func inputsOf(job Job, in render.Input) string {
	return nsmeta.Digest(fmt.Append(nil, job.Revision.Hash(in.Namespace), in.Hooks, in.Lookups))
}

func (w *Worker) render(ctx context.Context, job Job, in render.Input) ([]render.Object, error) {
	name := job.Namespace.Name
	cached, _ := w.failedRenders.Get(name)
	if failed, ok := cached.(failedRender); ok && failed.inputs == inputsOf(job, in) {
		return nil, failed.err
	}
	objects, err := job.Revision.Render(in)
	if err != nil {
		if cause.Reason(err) == v1alpha1.ReasonRenderFailed {
			w.failedRenders.Add(name, failedRender{inputsOf(job, in), err})
		}
		return nil, err
	}
	return w.expandCopies(ctx, name, objects)
}

// input lacks only the hooks' outputs.
func (w *Worker) input(ctx context.Context, job Job) (render.Input, error) {
	found, err := job.Revision.LookUp(job.Namespace, func(l render.Lookup, ref render.Ref) (map[string]any, error) {
		return w.Inventory.LookUp(ctx, job.Namespace.Name, l, ref)
	})
	return render.Input{Namespace: job.Namespace, Lookups: found, Namespaced: w.Inventory.Client.NamespacedIfServed}, err
}

// pruneSetting is what the revision says of an object. Its marks say so too, but only if the namespace has had that revision.
func (w *Worker) pruneSetting(ctx context.Context, job Job, ref render.Ref) *bool {
	if job.Revision == nil {
		return nil
	}
	return job.Revision.Prune(ref, func() ([]render.Object, error) { return w.renderRecorded(ctx, job) })
}

// renderRecorded renders with the outputs on record, and calls no hook.
func (w *Worker) renderRecorded(ctx context.Context, job Job) ([]render.Object, error) {
	params, err := job.Revision.Params(job.Namespace)
	if err != nil {
		return nil, err
	}
	outputs, answered := hooks.Outputs(w.records.For(w.key(job.Namespace.Name), job.Namespace.UID), job.Revision.Spec.Hooks, params)
	if !answered {
		return nil, errors.New("a hook has yet to answer")
	}
	in, err := w.input(ctx, job)
	if err != nil {
		return nil, err
	}
	in.Hooks = outputs
	return w.render(ctx, job, in)
}
