package render

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// CheckSettles refuses a patch of the Namespace after which the part would want another, or none.
// The objects are those rendered for in, and the selector and match are the Component's.
func (r *Revision) CheckSettles(in Input, selector labels.Selector, match string, objects []Object) error {
	patches, patched := namespacePatches(in.Namespace.Name, objects), in
	if len(patches) == 0 {
		return nil
	}
	ns := &patched.Namespace
	for _, content := range patches {
		ns.Labels, ns.Annotations = labels.Merge(ns.Labels, content.GetLabels()), labels.Merge(ns.Annotations, content.GetAnnotations())
	}
	matches, err := Matches(match, *ns)
	switch {
	case err != nil:
	case !matches:
		err = errors.New("the namespace would no longer meet spec.match")
	case !selector.Matches(labels.Set(ns.Labels)):
		err = errors.New("the namespace would no longer match spec.namespaceSelector")
	case r.Hash(*ns) != r.Hash(in.Namespace):
		if objects, err = r.Render(patched); err == nil && !reflect.DeepEqual(namespacePatches(ns.Name, objects), patches) {
			err = errors.New("it changes a label or annotation that decides what it sets")
		}
	}
	if err != nil {
		return cause.New(v1alpha1.ReasonRenderFailed, fmt.Errorf("spec.resources: the patch of the Namespace would undo itself: %w", err))
	}
	return nil
}

func namespacePatches(name string, objects []Object) []*unstructured.Unstructured {
	var patches []*unstructured.Unstructured
	for _, o := range objects {
		if o.Spec.Mode == v1alpha1.ModePatch && o.Ref.IsNamespace(name) {
			patches = append(patches, o.Content)
		}
	}
	return patches
}
