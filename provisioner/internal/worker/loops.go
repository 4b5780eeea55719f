package worker

// A Patch can set off writes without end: against another part, or against its own inputs. These checks refuse it.

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/internal/patch"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
)

// checkUncontested refuses to overwrite what another part has set, and would only set again. Whoever has the field keeps it.
func (p *patching) checkUncontested(ctx context.Context, handle kube.Handle, ref render.Ref, stored *unstructured.Unstructured, plan patch.Plan) error {
	for _, edit := range plan.Overwriting {
		opposes := func(theirs patch.Edit) bool { return edit.Contradicts(theirs) && theirs.HoldsIn(stored) }
		contests := func(t records.Target) bool { return t.Ref() == ref && slices.ContainsFunc(t.Edits, opposes) }
		for _, other := range p.records.All() {
			if other.Key != p.record.Key && slices.ContainsFunc(other.Targets, contests) {
				return cause.New(cause.Conflict, fmt.Errorf("%s is set otherwise by Component %s, for namespace %s", edit, other.Component, other.Namespace))
			}
		}
	}

	before := ownership.Read(ref.Kind, stored)
	if !before.Enforced() {
		return nil
	}
	after, err := send(ctx, handle, stored, plan.Result, metav1.DryRunAll)
	if err == nil && ownership.Read(ref.Kind, after).Fields < before.Fields {
		err = cause.New(cause.Conflict, fmt.Errorf("it changes a field that Component %s enforces", before.Component))
	}
	return err
}

// checkSettles refuses a patch of the Namespace after which the part would want another, or none.
func (w *Worker) checkSettles(job Job, outputs map[string]map[string]string, objects []render.Object) error {
	patches, patched := namespacePatches(job, objects), job
	if len(patches) == 0 {
		return nil
	}
	ns := &patched.Namespace
	for _, content := range patches {
		ns.Labels, ns.Annotations = labels.Merge(ns.Labels, content.GetLabels()), labels.Merge(ns.Annotations, content.GetAnnotations())
	}
	var err error
	switch {
	case !job.Selector.Matches(labels.Set(ns.Labels)):
		err = errors.New("the namespace would no longer match spec.namespaceSelector")
	case job.Revision.Hash(*ns) != job.Revision.Hash(job.Namespace):
		if objects, err = w.render(patched, outputs); err == nil && !reflect.DeepEqual(namespacePatches(job, objects), patches) {
			err = errors.New("it changes a label or annotation that decides what it sets")
		}
	}
	if err != nil {
		return cause.New(cause.RenderFailed, fmt.Errorf("the patch of the Namespace would undo itself: %w", err))
	}
	return nil
}

func namespacePatches(job Job, objects []render.Object) []*unstructured.Unstructured {
	var patches []*unstructured.Unstructured
	for _, o := range objects {
		if o.Spec.Mode == v1alpha1.ModePatch && isNamespace(o.Ref, job.Namespace.Name) {
			patches = append(patches, o.Content)
		}
	}
	return patches
}

func isNamespace(ref render.Ref, name string) bool {
	return ref.Kind.String() == "Namespace" && ref.Name == name
}
