package fields

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Altered returns the paths where an object is not as our last apply, of this manifest, asked.
// Defaults, the API server's own spelling of a value, and additions that an apply would leave are no difference.
func Altered(manifest, stored *unstructured.Unstructured) ([]string, error) {
	if len(comparison{typed: true, exact: true}.compare("", manifest.Object, manifest.Object, stored.Object)) == 0 {
		return nil, nil // as nearly always, and then the spelling and the owners need not be worked out
	}
	managed, err := Read(stored, manifest)
	if err != nil {
		return nil, err
	}
	return managed.Difference(true).Paths, nil
}

// Overridden returns the paths where an object is not as a Patch asks. As in Altered, defaults and spellings are no difference.
func Overridden(patch, stored *unstructured.Unstructured) []string {
	c, spelled := spell(patch)
	return Undone(slices.DeleteFunc(Edits(patch), func(e Edit) bool {
		in := func(object map[string]any) any { return e.parent(object, false)[e.Path[len(e.Path)-1]] }
		return e.Value != nil && len(c.compare(e.String(), in(patch.Object), in(spelled), in(stored.Object))) == 0
	}), stored)
}

// spell returns the manifest as the API server would write it.
func spell(manifest *unstructured.Unstructured) (c comparison, spelled map[string]any) {
	spelled = manifest.Object
	// A built-in kind goes through its Go type on the server, which respells quantities and leaves out some zeros.
	// One that does not fit its type was refused, and has nothing stored to compare.
	if typed, err := scheme.Scheme.New(manifest.GroupVersionKind()); err == nil && runtime.DefaultUnstructuredConverter.FromUnstructured(spelled, typed) == nil {
		if converted, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
			spelled, c.typed = converted, true
		}
	}
	return c, spelled
}

type comparison struct {
	typed bool
	// exact also objects to a list or a selector that has more than the manifest's.
	exact bool
}

// compare takes which fields to look at from the manifest, and their values from its spelled twin.
func (c comparison) compare(path string, manifest, spelled, stored any) (altered []string) {
	switch want := manifest.(type) {
	case map[string]any:
		twin, _ := spelled.(map[string]any)
		have, _ := stored.(map[string]any)
		if c.exact && len(have) > len(want) && inSelector(path+".") {
			return []string{path}
		}
		for name, field := range want {
			if at := strings.TrimPrefix(path+"."+name, "."); at != "metadata.resourceVersion" {
				altered = append(altered, c.compare(at, field, twin[name], have[name])...)
			}
		}
		return altered
	case []any:
		twin, _ := spelled.([]any)
		have, _ := stored.([]any)
		if len(have) > len(want) && (c.exact || (len(want) == 0 && !c.asksForDefault(path, want, spelled))) {
			return []string{path}
		}
		for i := range min(len(want), len(twin)) {
			at := fmt.Sprintf("%s[%d]", path, i)
			here := []string{at}
			if i < len(have) {
				here = c.compare(at, want[i], twin[i], have[i])
			}
			// A webhook may have put an entry of its own ahead of it.
			if len(here) > 0 && !slices.ContainsFunc(have, func(entry any) bool { return len(c.compare(at, want[i], twin[i], entry)) == 0 }) {
				altered = append(altered, here...)
			}
		}
		return altered
	}
	switch {
	case manifest == nil || (isScalar(spelled) && spelled == stored) || fmt.Sprint(spelled) == fmt.Sprint(stored):
	case spelled == nil && stored != true && !reflect.ValueOf(manifest).IsZero(): // a field that is newer than our types
	case c.asksForDefault(path, manifest, spelled):
	case stored == nil && !c.typed && reflect.ValueOf(manifest).IsZero(): // we can't tell whether its API leaves zeros out
	default:
		return []string{path}
	}
	return nil
}
