package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/render"
)

var onServer = []string{metav1.DryRunAll}

// DryRun makes one run of a part change nothing. Each write becomes a dry
// run and is noted, and the run's later reads see it as done.
type DryRun struct {
	Steps []*Step
	// Calls tells of the hooks that were not called.
	Calls []string

	planned Planned
}

// Step is all that a run would do to one object. Before or After is nil where it is absent.
type Step struct {
	Ref           render.Ref
	Before, After *unstructured.Unstructured
}

// Planned holds objects as they would be, by namespace. One that would be deleted is nil.
type Planned map[string]map[render.Ref]*unstructured.Unstructured

// Set notes one object.
func (p Planned) Set(ref render.Ref, object *unstructured.Unstructured) {
	if p[ref.Namespace] == nil {
		p[ref.Namespace] = map[render.Ref]*unstructured.Unstructured{}
	}
	p[ref.Namespace][ref] = object
}

type dryRunKey struct{}

// WithDryRun returns a context under which nothing is changed, and what other Components would do looks done.
func WithDryRun(ctx context.Context, planned Planned) (context.Context, *DryRun) {
	r := &DryRun{planned: planned}
	return context.WithValue(ctx, dryRunKey{}, r), r
}

// DryRunOf returns nil in a real run.
func DryRunOf(ctx context.Context) *DryRun {
	r, _ := ctx.Value(dryRunKey{}).(*DryRun)
	return r
}

func (r *DryRun) find(ref render.Ref) *Step {
	if at := slices.IndexFunc(r.Steps, func(s *Step) bool { return s.Ref == ref }); at >= 0 {
		return r.Steps[at]
	}
	return nil
}

// Object returns an object as it would be, or nil if it would be deleted, provided that it would be written at all.
func (r *DryRun) Object(ref render.Ref) (object *unstructured.Unstructured, simulated bool) {
	if r == nil {
		return nil, false
	}
	if step := r.find(ref); step != nil {
		return step.After.DeepCopy(), true
	}
	object, simulated = r.planned[ref.Namespace][ref]
	return object.DeepCopy(), simulated
}

// In returns the objects in a namespace that would be written, as Object does. A real run has none.
func (r *DryRun) In(namespace string) map[render.Ref]*unstructured.Unstructured {
	if r == nil {
		return nil
	}
	objects := map[render.Ref]*unstructured.Unstructured{}
	maps.Copy(objects, r.planned[namespace])
	for _, step := range r.Steps {
		if step.Ref.Namespace == namespace {
			objects[step.Ref] = step.After
		}
	}
	return objects
}

// amend brings a list of a kind in a namespace up to date with the dry run.
func (r *DryRun) amend(list *unstructured.UnstructuredList, scope render.Ref, selector string) error {
	matcher, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	for ref, object := range r.In(scope.Namespace) {
		if ref.Kind != scope.Kind {
			continue
		}
		list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetName() == ref.Name })
		if object != nil && matcher.Matches(labels.Set(object.GetLabels())) {
			list.Items = append(list.Items, *object.DeepCopy())
		}
	}
	return nil
}

// write notes what a dry run has made of an object.
func (r *DryRun) write(ctx context.Context, h Handle, after *unstructured.Unstructured) error {
	step := r.find(h.ref)
	if step == nil {
		before, err := h.Get(ctx)
		if apierrors.IsNotFound(err) {
			before = nil
		} else if err != nil {
			return err
		}
		step = &Step{Ref: h.ref, Before: before}
		r.Steps = append(r.Steps, step)
	}
	step.After = after.DeepCopy()
	return nil
}

func (r *DryRun) delete(ctx context.Context, h Handle) error {
	if err := h.delete(ctx, metav1.DeleteOptions{DryRun: onServer}); err != nil {
		return err
	}
	return r.write(ctx, h, nil)
}

func (r *DryRun) patch(ctx context.Context, h Handle, kind types.PatchType, data []byte, options metav1.PatchOptions) (after *unstructured.Unstructured, err error) {
	meant := len(options.DryRun) == 0
	// The API server knows nothing of the steps before, so what builds on one is worked out here.
	switch earlier, simulated := r.Object(h.ref); {
	case !simulated:
		options.DryRun = onServer
		if after, err = h.patch(ctx, kind, data, options); kind == types.ApplyPatchType && r.lacksOnlyAStep(h.ref, err) {
			after, err = decode(data)
		}
	case earlier == nil:
		after, err = remade(ctx, h, data)
	default:
		after, err = merged(earlier, data)
	}
	if err == nil && meant {
		err = r.write(ctx, h, after)
	}
	if err != nil {
		return nil, err
	}
	after.SetResourceVersion("") // so that no mirror takes it in
	return after, nil
}

// lacksOnlyAStep reports whether a dry run failed for want of something, such as a Role or a namespace, that would be made before.
func (r *DryRun) lacksOnlyAStep(ref render.Ref, err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsNotFound(err) || status.ErrStatus.Details == nil {
		return false
	}
	for _, namespace := range []string{ref.Namespace, ""} {
		for other, object := range r.In(namespace) {
			if object != nil && other.Name == status.ErrStatus.Details.Name {
				return true
			}
		}
	}
	return false
}

func decode(data []byte) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if err := object.UnmarshalJSON(data); err != nil {
		return nil, fmt.Errorf("read the object: %w", err)
	}
	return object, nil
}

func merged(object *unstructured.Unstructured, patch []byte) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(object)
	if err == nil {
		data, err = jsonpatch.MergePatch(data, patch)
	}
	if err != nil {
		return nil, fmt.Errorf("merge the patch: %w", err)
	}
	return decode(data)
}

// remade returns a recreated object. Its name is still taken, so its defaults come from a dry run under another.
func remade(ctx context.Context, h Handle, data []byte) (*unstructured.Unstructured, error) {
	object, err := decode(data)
	if err != nil {
		return nil, err
	}
	object.SetResourceVersion("")
	// The real name has passed its own dry run, so a refusal costs only the defaults.
	if defaulted, err := h.TryCreateTwin(ctx, object); err == nil {
		object = defaulted
	}
	return object, nil
}
