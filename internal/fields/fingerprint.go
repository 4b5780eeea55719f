package fields

import (
	"fmt"
	"hash/maphash"
	"strconv"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/ownership"
)

// A fingerprint is the sum of a keyed hash of each path and value. So one that is taken from another leaves just
// what differs between the two, whatever else they hold: a stored object's less its manifest's is zero, or the
// same number for every object to which the API server has added the same defaults.
//
// managedFields only chooses the paths that are summed. Whoever tampers with it changes the sum too.

// seed is new in each process, so that nobody can work out two sets of values with one sum.
var seed = maphash.MakeSeed()

// Summarize is ownership.Read, with the fingerprint and the leaves of the fields that we have written. The object is
// unstructured, or of a built-in kind that has one version.
func Summarize(kind schema.GroupKind, stored metav1.Object) ownership.Object {
	summary := ownership.Read(kind, stored)
	if !summary.Enforced() {
		return summary
	}
	entries := stored.GetManagedFields()
	managed, readErr := readManagers(entries)
	if _, converted := stored.(runtime.Unstructured); !converted { // it would parse them again
		stored.SetManagedFields(nil)
		defer stored.SetManagedFields(entries)
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
	// Without a fingerprint the object matches no manifest. It is then read whole, which tells what is wrong.
	if readErr != nil || err != nil || managed.ours.Empty() {
		return summary
	}
	// If the paths are those of another version, all of the object counts.
	if version, _ := content["apiVersion"].(string); version == "" || version == managed.version {
		content, _ = project(content, managed.ours).(map[string]any)
	}
	summary.Fingerprint, summary.Leaves = fingerprint(content, summary.For)
	return summary
}

// Deviation sums up how a stored object differs from its manifest.
func Deviation(stored *ownership.Object, manifest *unstructured.Unstructured) uint64 {
	sum, _ := fingerprint(withLimitDefaults(manifest).Object, stored.For)
	return stored.Fingerprint - sum
}

// LeavesOf returns those of all of an object, whoever has written them.
func LeavesOf(object *unstructured.Unstructured) ownership.Leaves {
	_, leaves := fingerprint(object.Object, "")
	return leaves
}

// fingerprint leaves out the object's identity, its status and our marks.
func fingerprint(content map[string]any, tenant string) (sum uint64, leaves ownership.Leaves) {
	leaves = ownership.Leaves{}
	// The path is for people, and can stand for several fields. The key is for the hash, and cannot.
	var add func(path string, key []byte, value any)
	add = func(path string, key []byte, value any) {
		fields, isMap := value.(map[string]any)
		for name, field := range fields {
			add(path+"."+name, strconv.AppendQuote(key, name), field)
		}
		if len(fields) > 0 {
			return
		}
		own := sumOf(key, value)
		if sum += own; !isMap {
			leaves = append(leaves, ownership.Leaf{Path: unique.Make(path), Sum: own})
		}
	}
	for name, value := range content {
		if name != "apiVersion" && name != "kind" && name != "metadata" && name != "status" {
			add(name, []byte(name), value)
		}
	}
	metadata, _ := content["metadata"].(map[string]any)
	for name, value := range ownership.Unmarked(metadata, tenant) {
		if name == "labels" || name == "annotations" || name == "finalizers" || name == "ownerReferences" {
			add("metadata."+name, []byte("metadata\x00"+name), value)
		}
	}
	return sum, leaves
}

func sumOf(path []byte, value any) (sum uint64) {
	switch v := value.(type) {
	case map[string]any:
		for name, field := range v {
			sum += sumOf(strconv.AppendQuote(path, name), field)
		}
		if len(v) > 0 {
			return sum
		}
	case []any:
		for i, entry := range v {
			sum += sumOf(strconv.AppendInt(append(path, '#'), int64(i), 10), entry)
		}
		if len(v) > 0 {
			return sum
		}
	}
	// A number counts as its text, which is how the API server stores a quantity.
	text, isText := value.(string)
	if !isText {
		text = fmt.Sprint(value)
	}
	return maphash.Comparable(seed, [2]string{string(path), text})
}
