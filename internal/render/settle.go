package render

import (
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// checkSettles refuses a patch of the Namespace after which the part would want another, or none.
// The objects are those rendered for in.
func (r *Revision) checkSettles(in Input, objects []Object) error {
	patches, patched := namespacePatches(in.Namespace.Name, objects), in
	if len(patches) == 0 {
		return nil
	}
	ns := &patched.Namespace
	for _, content := range patches {
		ns.Labels, ns.Annotations = labels.Merge(ns.Labels, content.GetLabels()), labels.Merge(ns.Annotations, content.GetAnnotations())
	}
	match := Match(in.Audience.Match, *ns)
	err := match.Err
	switch {
	case err != nil:
	case !match.Holds:
		err = errors.New("the namespace would no longer meet spec.match")
	case !in.Audience.Selector.Matches(labels.Set(ns.Labels)):
		err = errors.New("the namespace would no longer match spec.namespaceSelector")
	case r.Hash(*ns) != r.Hash(in.Namespace):
		if objects, err = r.objects(patched); err == nil && !reflect.DeepEqual(namespacePatches(ns.Name, objects), patches) {
			err = errors.New("it changes a label or annotation that decides what it sets")
		}
	}
	if err != nil {
		return &FieldError{specPath.Child("resources"), fmt.Errorf("the patch of the Namespace would undo itself: %w", err)}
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
