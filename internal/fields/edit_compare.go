package fields

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
)

// covers reports whether a stored value has all that we ask for. It may have more, such as defaults.
func (e Edit) covers(stored, wanted any) bool {
	switch want := wanted.(type) {
	case map[string]any:
		have, ok := stored.(map[string]any)
		for key, value := range want {
			ok = ok && e.covers(have[key], value)
		}
		return ok
	case []any:
		have, _ := stored.([]any)
		return !slices.ContainsFunc(want, func(value any) bool {
			return !slices.ContainsFunc(have, func(entry any) bool { return e.covers(entry, value) })
		})
	default:
		return e.sameScalar(stored, wanted)
	}
}

func (e Edit) sameScalar(stored, wanted any) bool {
	if stored == nil {
		// The server leaves out an entry's empty fields, such as a subject's apiGroup.
		return e.Entry && wanted == ""
	}
	have, want := fmt.Sprint(stored), fmt.Sprint(wanted)
	if have == want {
		return true
	}
	// The server rewrites quantities: 0.5 comes back as 500m.
	quantity, err := resource.ParseQuantity(want)
	return e.Path[0] == "spec" && err == nil && quantity.String() == have
}

// sameName reports whether two list entries stand for the same thing, as far as ours names it.
func sameName(stored, ours any) bool {
	have, _ := stored.(map[string]any)
	want, _ := ours.(map[string]any)
	for _, key := range []string{"name", "kind", "namespace"} {
		if value, given := want[key]; given && fmt.Sprint(have[key]) != fmt.Sprint(value) {
			return false
		}
	}
	return want["name"] != nil
}

// overlay returns a copy of base with our fields over it.
func overlay(base, ours any) any {
	have, isMap := base.(map[string]any)
	want, bothMaps := ours.(map[string]any)
	if !isMap || !bothMaps {
		return ours
	}
	merged := maps.Clone(have)
	for key, value := range want {
		merged[key] = overlay(have[key], value)
	}
	return merged
}
