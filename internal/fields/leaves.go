package fields

import (
	"fmt"
	"hash/maphash"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var leafSeed = maphash.MakeSeed()

// Leaves holds a hash of each of an object's values, by path. A list is one value.
type Leaves map[string]uint64

// LeavesOf leaves out the object's identity, and what the API server keeps.
func LeavesOf(object *unstructured.Unstructured) Leaves {
	leaves := Leaves{}
	leaves.add("", object.Object)
	return leaves
}

func (l Leaves) add(path string, value any) {
	switch path {
	case "apiVersion", "kind", "status", "metadata.name", "metadata.namespace", "metadata.uid",
		"metadata.resourceVersion", "metadata.generation", "metadata.creationTimestamp", "metadata.managedFields":
		return
	}
	fields, isMap := value.(map[string]any)
	if !isMap {
		l[path] = maphash.String(leafSeed, fmt.Sprintf("%#v", value))
	}
	for name, inner := range fields {
		l.add(strings.TrimPrefix(path+"."+name, "."), inner)
	}
}

// Changed returns the paths at which a later version of the object differs, in order.
func (l Leaves) Changed(later Leaves) (paths []string) {
	for path, hash := range l {
		if later[path] != hash {
			paths = append(paths, path)
		}
	}
	for path := range later {
		if _, had := l[path]; !had {
			paths = append(paths, path)
		}
	}
	slices.Sort(paths)
	return paths
}
