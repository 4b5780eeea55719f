package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/render"
)

var dryRun = []string{metav1.DryRunAll}

// Rehearsal makes one run of a part change nothing. Each write becomes a dry
// run and is noted, and the run's later reads see it as done.
type Rehearsal struct {
	Steps []*Step
	// Calls tells of the hooks that were not called.
	Calls []string
}

// Step is all that a run would do to one object. Before or After is nil where it is absent.
type Step struct {
	Ref           render.Ref
	Before, After *unstructured.Unstructured
	Deleted       bool
}

type rehearsalKey struct{}

// Rehearse returns a context under which nothing is changed.
func Rehearse(ctx context.Context) (context.Context, *Rehearsal) {
	r := &Rehearsal{}
	return context.WithValue(ctx, rehearsalKey{}, r), r
}

// RehearsalOf returns nil in a real run.
func RehearsalOf(ctx context.Context) *Rehearsal {
	r, _ := ctx.Value(rehearsalKey{}).(*Rehearsal)
	return r
}

func (r *Rehearsal) find(ref render.Ref) *Step {
	if at := slices.IndexFunc(r.Steps, func(s *Step) bool { return s.Ref == ref }); at >= 0 {
		return r.Steps[at]
	}
	return nil
}

// written returns the object as the rehearsal has left it, or nil if it has not written it.
func (r *Rehearsal) written(ref render.Ref) *unstructured.Unstructured {
	if r == nil || r.find(ref) == nil {
		return nil
	}
	return r.find(ref).After.DeepCopy()
}

// amend brings a list of a kind in a namespace up to date with the rehearsal.
func (r *Rehearsal) amend(list *unstructured.UnstructuredList, scope render.Ref, selector string) error {
	matcher, err := labels.Parse(selector)
	if err != nil {
		return err
	}
	for _, step := range r.Steps {
		if step.Ref.Kind != scope.Kind || step.Ref.Namespace != scope.Namespace {
			continue
		}
		list.Items = slices.DeleteFunc(list.Items, func(item unstructured.Unstructured) bool { return item.GetName() == step.Ref.Name })
		if step.After != nil && matcher.Matches(labels.Set(step.After.GetLabels())) {
			list.Items = append(list.Items, *step.After.DeepCopy())
		}
	}
	return nil
}

// write notes what a dry run has made of an object.
func (r *Rehearsal) write(ctx context.Context, h Handle, after *unstructured.Unstructured) (*Step, error) {
	step := r.find(h.ref)
	if step == nil {
		before, err := h.Get(ctx)
		if apierrors.IsNotFound(err) {
			before = nil
		} else if err != nil {
			return nil, err
		}
		step = &Step{Ref: h.ref, Before: before}
		r.Steps = append(r.Steps, step)
	}
	step.After = after
	return step, nil
}

func (r *Rehearsal) delete(ctx context.Context, h Handle) error {
	_, err := call(ctx, h, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, h.dynamic.Delete(ctx, h.ref.Name, metav1.DeleteOptions{DryRun: dryRun})
	})
	if err != nil {
		return err
	}
	step, err := r.write(ctx, h, nil)
	if err == nil {
		step.Deleted = true
	}
	return err
}

func (r *Rehearsal) patch(ctx context.Context, h Handle, kind types.PatchType, data []byte, options metav1.PatchOptions) (*metav1.PartialObjectMetadata, error) {
	var after *unstructured.Unstructured
	var err error
	// The API server knows nothing of the steps before, so what builds on one is worked out here.
	switch earlier := r.find(h.ref); {
	case earlier == nil:
		options.DryRun = dryRun
		after, err = call(ctx, h, func(ctx context.Context) (*unstructured.Unstructured, error) {
			return h.dynamic.Patch(ctx, h.ref.Name, kind, data, options)
		})
		if kind == types.ApplyPatchType && r.lacksOnlyAStep(err) {
			after, err = decode(data)
		}
	case earlier.After == nil:
		after, err = remade(ctx, h, data)
	default:
		after, err = merged(earlier.After, data)
	}
	if err == nil {
		_, err = r.write(ctx, h, after)
	}
	if err != nil {
		return nil, err
	}
	stored := &metav1.PartialObjectMetadata{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(after.Object, stored); err != nil {
		return nil, fmt.Errorf("read the dry run's answer: %w", err)
	}
	stored.ResourceVersion = "" // so that no mirror takes it in
	return stored, nil
}

// lacksOnlyAStep reports whether a dry run failed for want of something, such as a Role, that the run has made before.
func (r *Rehearsal) lacksOnlyAStep(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return ok && apierrors.IsNotFound(err) && status.ErrStatus.Details != nil &&
		slices.ContainsFunc(r.Steps, func(s *Step) bool { return s.Before == nil && s.Ref.Name == status.ErrStatus.Details.Name })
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
	standIn := object.DeepCopy()
	standIn.SetName("nsonboard-plan")
	defaulted, err := call(ctx, h, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return h.dynamic.Create(ctx, standIn, metav1.CreateOptions{DryRun: dryRun})
	})
	if err == nil { // the real name has passed its own dry run, so a refusal costs only the defaults
		object = defaulted
		object.SetName(h.ref.Name)
	}
	return object, nil
}
