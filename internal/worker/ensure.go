package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// ensuring is one run's work on the part's own objects.
type ensuring struct {
	*Worker
	job    Job
	result *core.Result
	// unread holds the enforced objects that needed no write.
	unread []render.Object
}

func (w *Worker) ensureAll(ctx context.Context, job Job, objects []render.Object, closed map[schema.GroupKind]error, patches *patching) error {
	e := &ensuring{Worker: w, job: job, result: patches.result}
	e.result.Objects = len(objects)
	var failures failures
	for _, o := range objects {
		var waiting string
		var err error
		switch {
		case failures.gaveUp(o.Ref.Kind):
		case o.Spec.Mode == v1alpha1.ModePatch:
			waiting, err = patches.apply(ctx, job, o)
		case closed[o.Ref.Kind] != nil:
			err = fmt.Errorf("%s: %w", o.Ref, closed[o.Ref.Kind])
		case o.Spec.Mode == v1alpha1.ModeInitial:
			waiting, err = e.ensureInitial(ctx, o, patches.record)
		default:
			waiting, err = e.ensure(ctx, o)
		}
		failures.add(o.Ref.Kind, err)
		e.result.Waiting = cmp.Or(e.result.Waiting, waiting)
	}
	err := failures.err()
	if err == nil && job.Recheck {
		err = e.recheck(ctx)
	}
	slices.Sort(e.result.Altered)
	return err
}

func (e *ensuring) ensure(ctx context.Context, o render.Object) (waiting string, err error) {
	name := e.job.Namespace.Name
	if o, err = e.withSource(ctx, name, o); err != nil {
		return "", fmt.Errorf("%s: %w", o.Ref, err)
	}
	if o.Ref.Namespace != name || o.Spec.ReadyWhen != "" {
		e.Inventory.Follow(name, o.Ref)
	}
	switch applied, err := e.applier.Ensure(ctx, e.job.tenant(), o); {
	case errors.Is(err, apply.ErrAwaitsRestore):
		return awaitsRestore(o), nil
	case err != nil:
		return "", err
	case o.Spec.Mode == v1alpha1.ModeCreateOnce:
	case applied == nil:
		e.unread = append(e.unread, o)
	default:
		if err := e.compare(o, applied); err != nil {
			return "", err
		}
	}
	return e.await(ctx, e.job, o)
}

func awaitsRestore(o render.Object) string {
	return fmt.Sprintf("Waiting for %s to be restored. To have it made anew, remove the namespace's annotation %s", o.Ref, v1alpha1.AnnotationRestoring)
}

func (e *ensuring) recheck(ctx context.Context) error {
	tenant := e.job.tenant()
	tenant.Recheck = true
	for _, o := range e.unread {
		stored, err := e.applier.Ensure(ctx, tenant, o)
		if err == nil {
			err = e.compare(o, stored)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// compare only takes note, since another write would meet the same webhook.
func (e *ensuring) compare(o render.Object, stored *unstructured.Unstructured) error {
	altered, err := fields.Altered(o.Content, stored)
	if err != nil {
		return fmt.Errorf("%s: %w", o.Ref, err)
	}
	noteAltered(e.result, o.Ref, altered)
	return nil
}

func noteAltered(result *core.Result, ref render.Ref, paths []string) {
	if len(paths) > 0 {
		result.Altered = append(result.Altered, fmt.Sprintf("%s of %s", strings.Join(paths, ", "), ref))
	}
}

func (w *Worker) read(ctx context.Context, o render.Object) (*unstructured.Unstructured, error) {
	stored, err := w.Inventory.Client.Handle(o.Ref, o.Content.GroupVersionKind().Version, kube.OwnVerbs).Get(ctx)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", o.Ref, err)
	}
	return stored, nil
}
