package offline

import (
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
)

// files holds the objects that stand in for the cluster's. One name may come more than once.
type files map[render.Ref][]manifests.Object

func index(set *manifests.Set) (files, error) {
	all := files{}
	for _, o := range set.Objects {
		ref := render.Ref{Kind: o.GroupVersionKind().GroupKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
		all[ref] = append(all[ref], o)
	}
	for _, ns := range set.Namespaces {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ns.Namespace)
		if err != nil {
			return nil, fmt.Errorf("encode Namespace %s: %w", ns.Name, err)
		}
		all[render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: ns.Name}] = []manifests.Object{{Unstructured: &unstructured.Unstructured{Object: content}, Origin: ns.Origin}}
	}
	return all, nil
}

// lookUp refuses an object that the cluster would not hold as it is written.
func (f files) lookUp(_ render.Lookup, ref render.Ref) (content map[string]any, err error) {
	for _, o := range f[ref] {
		if content != nil && !reflect.DeepEqual(content, o.Object) {
			return nil, o.Origin.Errorf("metadata.name", "%s is in the files twice, and differs", ref)
		}
		if typed, unknown := scheme.Scheme.New(o.GroupVersionKind()); unknown == nil {
			err = manifests.Decode(o.Origin, "", o.Object, typed)
		}
		content = o.Object
	}
	return content, err
}

// sources knows nothing of a selector that matches nothing in the files.
func (f files) sources(from render.Source) (names []string, known bool) {
	selector, err := labels.Parse(from.Selector)
	for ref, objects := range f {
		if err == nil && ref.Kind == from.Kind && ref.Namespace == from.Namespace && selector.Matches(labels.Set(objects[0].GetLabels())) {
			names = append(names, ref.Name)
		}
	}
	return names, len(names) > 0
}
