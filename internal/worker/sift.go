package worker

import (
	"context"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// attempt is how a rendering has ended.
type attempt struct {
	in      render.Input
	objects []render.Object
	err     error
}

// Sift renders a part as its run would, but calls no hook and writes nothing.
func (w *Worker) Sift(ctx context.Context, job Job) core.Rendering {
	params, in, err := w.read(ctx, job)
	made := attempt{in: in, err: err}
	if err == nil {
		made = w.renderAsAnswered(job, params, in)
	}
	rendering, _ := w.sumUp(ctx, job, made)
	if !job.Kept && job.InBudget {
		rendering.Ask, _ = w.askOf(ctx, job, made.objects)
		rendering.Unsure = w.findQuota(ctx, job, rendering.Ask, made.objects, job.OnlyAsk && job.Settled)
	}
	if job.Kept && made.err == nil {
		rendering.Missing, rendering.Unsure = w.missing(ctx, job, made.objects)
	} else if made.err != nil && slices.Contains([]string{v1alpha1.ReasonAPIUnavailable, v1alpha1.ReasonTimeout}, cause.Reason(made.err)) {
		rendering.Unsure = made.err
	}
	return rendering
}

// missing names one of the objects that is not there, if any.
func (w *Worker) missing(ctx context.Context, job Job, objects []render.Object) (string, error) {
	for _, o := range objects {
		if !o.Owned() || o.Ref.Name == "" {
			continue
		}
		if o.Ref.Namespace != job.Key.Namespace {
			w.Inventory.Follow(job.Key.Namespace, o.Ref)
		}
		stored, err := w.stored(ctx, job, o.Ref)
		if err != nil && !kindGone(err) {
			return "", fmt.Errorf("%s: %w", o.Ref, err)
		}
		if stored == nil && w.Inventory.Anothers(job.Key.Namespace, o.Ref) == nil {
			return o.Ref.String(), nil
		}
	}
	return "", w.watchRecorded(ctx, job.Kinds, job.Key.Namespace)
}

// renderAsAnswered goes by what the hooks have last answered, if need be for other parameters.
func (w *Worker) renderAsAnswered(job Job, params map[string]string, in render.Input) attempt {
	if wanted := job.Revision.Spec.Hooks; len(wanted) > 0 {
		var answered bool
		record := w.records.For(job.Key, job.Namespace.UID)
		if in.Hooks, answered = hooks.Outputs(record, wanted, params); !answered {
			in.Hooks, _ = hooks.LastOutputs(record, wanted)
		}
	}
	objects, err := w.renderOnce(job.Revision, in)
	return attempt{in, objects, err}
}

// sumUp also reports whether a failure is the tenant's.
func (w *Worker) sumUp(ctx context.Context, job Job, made attempt) (rendering core.Rendering, tenants bool) {
	clock := *made.in.Clock
	if made.err != nil {
		neutral := job.Revision.WithoutTenant(made.in, w.Inventory.Reader(ctx, job.Key.Namespace))
		tenants, clock = neutral.Works, neutral.Clock
	}
	if job.Revision.ReadsData {
		rendering = core.Rendering{Digest: made.digest(), Failed: made.err != nil, Last: clock.Last, Next: clock.Next}
		rendering.Stale = job.Compare && (rendering.Failed || w.stale(ctx, job, made.objects))
	}
	return rendering, tenants
}

// digest leaves out the content of what is made once, where a change would alter nothing.
func (a attempt) digest() string {
	text := fmt.Append(nil, a.err)
	for _, o := range a.objects {
		hash, err := ownership.HashOf(o)
		text = fmt.Append(text, o.Ref.Key(), o.Path(), hash, err, o.Err)
	}
	return nsmeta.Digest(text)
}

// stale goes by the marks of what the watches show, and by the patches on record.
func (w *Worker) stale(ctx context.Context, job Job, objects []render.Object) bool {
	namespace := job.Key.Namespace
	for _, target := range w.records.For(job.Key, job.Namespace.UID).Targets {
		if slices.ContainsFunc(target.Edits, func(edit fields.Edit) bool { return !hasEdit(objects, target.Ref(), nil, edit.Same) }) {
			return true
		}
	}
	return w.watchRecorded(ctx, job.Kinds, namespace) != nil || ownership.Stale(objects, w.Inventory.Inside(namespace), func(ref render.Ref) *ownership.Object {
		stored, err := w.stored(ctx, job, ref)
		if stored == nil || err != nil {
			return w.Inventory.Anothers(namespace, ref)
		}
		return stored
	})
}
