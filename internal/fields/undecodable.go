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

// Undecodable finds the first value that an object's Go type can't take, which the API server leaves unnamed. The error starts with its path.
func Undecodable(object *unstructured.Unstructured) (path string, err error) {
	decode := func(content any) error {
		typed, unknown := scheme.Scheme.New(object.GroupVersionKind())
		if fields, _ := content.(map[string]any); unknown == nil {
			return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, typed)
		}
		return nil
	}
	fits := func(content any) bool { return decode(content) == nil }
	value, whole := any(object.Object), func(inner any) any { return inner }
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
	switch path = strings.TrimPrefix(path, "."); {
	case path == "":
		return "", nil
	case !isScalar(value) || object.GetKind() == "Secret":
		return path, fmt.Errorf("%s: %w", path, decode(whole(value)))
	default:
		return path, fmt.Errorf("%s: %.80q: %w", path, fmt.Sprint(value), decode(whole(value)))
	}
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
