package fields

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Edit is one field to set, or one entry to have in a list.
type Edit struct {
	Path  []string `json:"path"`
	Value any      `json:"value"`
	Entry bool     `json:"entry,omitempty"`
	// Replaced is what stood there before, to be put back.
	Replaced any `json:"replaced,omitempty"`
}

func (e Edit) String() string { return strings.Join(e.Path, ".") }

// Edits takes a rendered manifest apart.
func Edits(manifest *unstructured.Unstructured) []Edit {
	fields := manifest.DeepCopy().Object
	delete(fields, "apiVersion")
	delete(fields, "kind")
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		delete(metadata, "name")
		delete(metadata, "namespace")
	}
	return flatten(nil, fields)
}

func flatten(path []string, value any) []Edit {
	var edits []Edit
	switch v := value.(type) {
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			edits = append(edits, flatten(append(slices.Clone(path), key), v[key])...)
		}
	case []any:
		for _, entry := range v {
			edits = append(edits, Edit{Path: path, Value: entry, Entry: true})
		}
	default:
		edits = append(edits, Edit{Path: path, Value: v})
	}
	return edits
}

// Same reports whether two edits ask for the same.
func (e Edit) Same(other Edit) bool {
	return e.Entry == other.Entry && slices.Equal(e.Path, other.Path) && e.covers(e.Value, other.Value) && e.covers(other.Value, e.Value)
}

// Touches reports whether another edit sets the same place.
func (e Edit) Touches(other Edit) bool { return other.Same(e) || other.Contradicts(e) }

// Contradicts reports whether two edits would undo each other for ever.
func (e Edit) Contradicts(other Edit) bool {
	if e.Entry != other.Entry || !slices.Equal(e.Path, other.Path) || (e.Entry && !sameName(e.Value, other.Value)) {
		return false
	}
	return !e.covers(overlay(e.Value, other.Value), e.Value)
}

// Apply makes the edit, and reports whether the object lacked it. It notes in Replaced what it overwrote.
func (e *Edit) Apply(object map[string]any) bool {
	parent, last := e.parent(object, true), e.Path[len(e.Path)-1]
	if !e.Entry {
		if e.covers(parent[last], e.Value) {
			return false
		}
		e.Replaced, parent[last] = parent[last], e.Value
		return true
	}
	list, _ := parent[last].([]any)
	if e.find(list) >= 0 {
		return false
	}
	if i := slices.IndexFunc(list, func(entry any) bool { return sameName(entry, e.Value) }); i >= 0 {
		e.Replaced, list[i] = list[i], overlay(list[i], e.Value)
	} else {
		parent[last] = append(list, e.Value)
	}
	return true
}

// HoldsIn reports whether an object is as the edit wants it.
func (e Edit) HoldsIn(object *unstructured.Unstructured) bool {
	return !e.Apply(object.DeepCopy().Object)
}

// Undone returns the paths of the edits that do not hold in an object.
func Undone(edits []Edit, object *unstructured.Unstructured) (paths []string) {
	for _, edit := range edits {
		if !edit.HoldsIn(object) {
			paths = append(paths, edit.String())
		}
	}
	return slices.Compact(paths)
}

// Undo takes the edit back, unless someone has changed that place since.
func (e Edit) Undo(object map[string]any) {
	parent, last := e.parent(object, false), e.Path[len(e.Path)-1]
	if !e.Entry {
		switch {
		case !e.covers(parent[last], e.Value):
		case e.Replaced != nil:
			parent[last] = e.Replaced
		default:
			delete(parent, last)
		}
		return
	}
	list, _ := parent[last].([]any)
	switch i := e.find(list); {
	case i < 0:
	case e.Replaced != nil:
		list[i] = e.Replaced
	case len(list) == 1:
		delete(parent, last)
	default:
		parent[last] = slices.Delete(list, i, i+1)
	}
}

func (e Edit) find(list []any) int {
	return slices.IndexFunc(list, func(entry any) bool { return e.covers(entry, e.Value) })
}

// parent returns the map that holds the edit's field, or nil if there is none and none is to be made.
func (e Edit) parent(object map[string]any, create bool) map[string]any {
	for _, key := range e.Path[:len(e.Path)-1] {
		next, ok := object[key].(map[string]any)
		if !ok && create {
			next = map[string]any{}
			object[key] = next
		}
		object = next
	}
	return object
}
