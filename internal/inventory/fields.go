package inventory

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/render"
)

func (v *Inventory) addFields(l render.Lookup) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, path := range l.Fields {
		if !slices.ContainsFunc(v.fields[l.Scope], func(known []string) bool { return slices.Equal(known, path) }) {
			v.fields[l.Scope] = append(v.fields[l.Scope], path)
		}
	}
}

var sumSeed = maphash.MakeSeed()

// sumFields spares the readers a sift for most changes that they would not see. Another version of the API may name the fields otherwise.
func (v *Inventory) sumFields(l render.Lookup, object *unstructured.Unstructured, unusable error) uint64 {
	v.mu.Lock()
	paths := v.fields[l.Scope]
	v.mu.Unlock()
	text := fmt.Append(nil, unusable)
	if object.GroupVersionKind().Version != l.Version {
		text = fmt.Append(text, object.GetResourceVersion())
	}
	for _, path := range paths {
		value := any(object.Object)
		for _, name := range path {
			if fields, ok := value.(map[string]any); ok {
				text, value = strconv.AppendBool(text, fields[name] != nil), fields[name]
			}
		}
		text = fmt.Appendf(text, "%#v;", value)
	}
	return maphash.Bytes(sumSeed, text)
}
