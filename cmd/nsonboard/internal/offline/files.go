package offline

import (
	"cmp"
	"errors"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
)

// errNotInFiles is no failure: a source, as a Secret, is seldom kept in files.
var errNotInFiles = errors.New("it is not in the files")

// files is the render.Reader of the objects that stand in for the cluster's.
type files struct {
	inputs        manifests.Inputs
	clusterScoped []schema.GroupKind
	// other is the other side of a comparison, if there is one. A source that it has is known to be missing here.
	other manifests.Inputs
	// sources holds each that has been asked for.
	sources map[render.Source]render.Found
	lists   render.Lists
}

func (f files) LookUp(_ render.Lookup, ref render.Ref) (map[string]any, error) {
	stored, err := f.inputs.Stored(ref)
	if stored == nil {
		return nil, err
	}
	return stored.Object, nil
}

func (f files) List(l render.Lookup, selector string, _ nsmeta.Inputs) (found map[string]map[string]any, err error) {
	found = f.lists.Get(l, selector, func(yield func(*unstructured.Unstructured) bool) {
		for ref := range f.inputs {
			if ref.Kind != l.Scope.Kind || ref.Namespace != l.Scope.Namespace {
				continue
			}
			stored, failure := f.inputs.Stored(ref)
			if err = cmp.Or(err, failure); stored != nil && !yield(stored) {
				return
			}
		}
	})
	if err != nil {
		clear(f.lists) // so that it fails the next part too
	}
	return found, err
}

func (f files) Sources(from render.Source) (map[string]map[string]any, error) {
	found, known := f.sources[from]
	if !known {
		found.Objects, found.Err = f.readSources(from)
		f.sources[from] = found
	}
	return found.Objects, found.Err
}

// readSources gives only the names, unless there is something to compare the data with.
func (f files) readSources(from render.Source) (map[string]map[string]any, error) {
	matching := func(inputs manifests.Inputs) []render.Ref {
		return slices.DeleteFunc(slices.Collect(maps.Keys(inputs)), func(ref render.Ref) bool { return !from.Matches(ref, inputs[ref][0].GetLabels()) })
	}
	found := map[string]map[string]any{}
	for _, ref := range matching(f.inputs) {
		if found[ref.Name] = nil; f.other != nil {
			stored, err := f.inputs.Stored(ref)
			if err != nil {
				return nil, err
			}
			found[ref.Name] = stored.Object
		}
	}
	if len(found) == 0 && len(matching(f.other)) == 0 {
		return nil, errNotInFiles
	}
	return found, nil
}

func (f files) Namespaced(kind schema.GroupKind) (bool, error) { return f.namespaced(kind), nil }

func (f files) namespaced(kind schema.GroupKind) bool {
	return !render.ClusterScoped(kind) && !slices.Contains(f.clusterScoped, kind)
}
