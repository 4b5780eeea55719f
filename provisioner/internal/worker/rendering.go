package worker

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/hooks"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
)

// callAndRender makes the hook calls that are owed, and renders the objects with their outputs.
func (w *Worker) callAndRender(ctx context.Context, job Job, record *records.Record) ([]render.Object, error) {
	params, err := job.Revision.Params(job.Namespace)
	if err != nil {
		return nil, err
	}
	wanted := job.Revision.Spec.Hooks
	_, answeredEarlier := hooks.Outputs(record, wanted, params)
	if err := w.hooks.Onboard(ctx, record, wanted, params, job.Namespace.Annotations[v1alpha1.AnnotationRequestedBy]); err != nil {
		return nil, err
	}
	outputs, _ := hooks.Outputs(record, wanted, params)
	objects, err := w.render(job, outputs)

	// Only the hook can mend a missing output, so each retry asks it again.
	if missing, ok := errors.AsType[*render.MissingOutputError](err); ok && answeredEarlier && kube.DryRunOf(ctx) == nil {
		if err := w.hooks.Repeat(ctx, record, missing.Hooks); err != nil {
			return nil, err
		}
		outputs, _ = hooks.Outputs(record, wanted, params)
		objects, err = w.render(job, outputs)
	}
	if err != nil {
		return nil, err
	}
	return objects, job.Revision.CheckSettles(w.input(job, outputs), job.Selector, objects)
}

func (w *Worker) render(job Job, outputs map[string]map[string]string) ([]render.Object, error) {
	return job.Revision.Render(w.input(job, outputs))
}

func (w *Worker) input(job Job, outputs map[string]map[string]string) render.Input {
	return render.Input{Namespace: job.Namespace, Hooks: outputs, Namespaced: func(kind schema.GroupVersionKind) (bool, error) {
		namespaced, err := w.Inventory.Client.Namespaced(kind.GroupKind().WithVersion(""))
		if kindGone(err) {
			return true, nil // its own objects fail for it, and the others go ahead
		}
		return namespaced, err
	}}
}

// pruneSetting is what the revision says of an object. Its marks say so too, but only if the namespace has had that revision.
func (w *Worker) pruneSetting(job Job, ref render.Ref) *bool {
	if job.Revision == nil {
		return nil
	}
	return job.Revision.Prune(ref, func() ([]render.Object, error) { return w.renderRecorded(job) })
}

// renderRecorded renders with the outputs on record, and calls no hook.
func (w *Worker) renderRecorded(job Job) ([]render.Object, error) {
	params, err := job.Revision.Params(job.Namespace)
	if err != nil {
		return nil, err
	}
	outputs, answered := hooks.Outputs(w.records.For(w.key(job.Namespace.Name), job.Namespace.UID), job.Revision.Spec.Hooks, params)
	if !answered {
		return nil, errors.New("a hook has yet to answer")
	}
	return w.render(job, outputs)
}
