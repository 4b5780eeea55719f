package fields

import (
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
)

// Undecodable names the first value that an object's Go type can't take, which the API server leaves unnamed. It is empty if there is none.
func Undecodable(object *unstructured.Unstructured) string {
	fits := func(content any) bool {
		typed, unknown := scheme.Scheme.New(object.GroupVersionKind())
		fields, _ := content.(map[string]any)
		return unknown != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, typed) == nil
	}
	path, value, whole := "", any(object.Object), func(inner any) any { return inner }
	for deeper := !fits(value); deeper; {
		deeper = false
		for descent, inner := range entriesOf(value) {
			outer := whole
			if within := func(v any) any { return outer(descent.around(v)) }; !fits(within(inner)) && fits(within(nil)) {
				path, value, whole, deeper = path+descent.text, inner, within, true
				break
			}
		}
	}
	if path = strings.TrimPrefix(path, "."); path == "" || !isScalar(value) || object.GetKind() == "Secret" {
		return path
	}
	return fmt.Sprintf("%s: %.80q", path, fmt.Sprint(value))
}

// descent leads into a map or a list. Around makes one that holds nothing else.
type descent struct {
	text   string
	around func(any) any
}

func entriesOf(value any) iter.Seq2[descent, any] {
	return func(yield func(descent, any) bool) {
		fields, _ := value.(map[string]any)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if !yield(descent{"." + name, func(v any) any { return map[string]any{name: v} }}, fields[name]) {
				return
			}
		}
		list, _ := value.([]any)
		for i, entry := range list {
			if !yield(descent{fmt.Sprintf("[%d]", i), func(v any) any { return []any{v} }}, entry) {
				return
			}
		}
	}
}
