package offline

import (
	"errors"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
)

// files is the render.Reader of the objects that stand in for the cluster's.
type files struct {
	// objects may hold one name more than once.
	objects       map[render.Ref][]manifests.Object
	clusterScoped []schema.GroupKind
}

func index(set *manifests.Set, clusterScoped []schema.GroupKind) (files, error) {
	all := map[render.Ref][]manifests.Object{}
	for _, o := range set.Objects {
		ref := render.Ref{Kind: o.GroupVersionKind().GroupKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
		all[ref] = append(all[ref], o)
	}
	for _, ns := range set.Namespaces {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ns.Namespace)
		if err != nil {
			return files{}, fmt.Errorf("encode Namespace %s: %w", ns.Name, err)
		}
		all[render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: ns.Name}] = []manifests.Object{{Unstructured: &unstructured.Unstructured{Object: content}, Origin: ns.Origin}}
	}
	return files{all, slices.Concat(clusterScoped, set.ClusterScoped)}, nil
}

// LookUp refuses an object that the cluster would not hold as it is written.
func (f files) LookUp(_ render.Lookup, ref render.Ref) (content map[string]any, err error) {
	for _, o := range f.objects[ref] {
		if content != nil && !reflect.DeepEqual(content, render.AsLookedUp(o.Unstructured)) {
			return nil, o.Origin.Errorf("metadata.name", "%s is in the files twice, and differs", ref)
		}
		if typed, unknown := scheme.Scheme.New(o.GroupVersionKind()); unknown == nil {
			err = manifests.Decode(o.Origin, "", o.Object, typed)
		}
		content = render.AsLookedUp(o.Unstructured)
	}
	return content, err
}

// Sources gives only the names, since the output shows no copy's data. It knows nothing of a source that the files lack.
func (f files) Sources(from render.Source) (map[string]map[string]any, error) {
	found := map[string]map[string]any{}
	for ref, objects := range f.objects {
		if from.Name == "" && from.Matches(ref, objects[0].GetLabels()) {
			found[ref.Name] = nil
		}
	}
	if len(found) == 0 {
		return nil, errors.New("it is not in the files")
	}
	return found, nil
}

func (f files) Namespaced(kind schema.GroupKind) (bool, error) {
	return !render.ClusterScoped(kind) && !slices.Contains(f.clusterScoped, kind), nil
}
