package importer

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	strictjson "sigs.k8s.io/json"
)

func below(path, key string) string { return strings.TrimPrefix(path+"."+key, ".") }

// mapTexts returns a copy of some JSON with each text and each key converted. A path is written as in spec.ports[0].name.
func mapTexts(value any, path string, text func(path, text string) any, key func(path, key string) string) any {
	switch typed := value.(type) {
	case string:
		return text(path, typed)
	case []any:
		list := make([]any, len(typed))
		for i, entry := range typed {
			list[i] = mapTexts(entry, fmt.Sprintf("%s[%d]", path, i), text, key)
		}
		return list
	case map[string]any:
		fields := map[string]any{}
		for _, name := range slices.Sorted(maps.Keys(typed)) {
			fields[key(below(path, name), name)] = mapTexts(typed[name], below(path, name), text, key)
		}
		return fields
	default:
		return value
	}
}

func sameKey(_, key string) string { return key }

// dropFields removes the fields that a test picks, at any depth, and returns their paths.
func dropFields(value any, path string, picks func(path string, value any) bool) (dropped []string) {
	switch typed := value.(type) {
	case []any:
		for i, entry := range typed {
			dropped = append(dropped, dropFields(entry, fmt.Sprintf("%s[%d]", path, i), picks)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(typed)) {
			if at := below(path, key); picks(at, typed[key]) {
				delete(typed, key)
				dropped = append(dropped, at)
			} else {
				dropped = append(dropped, dropFields(typed[key], at, picks)...)
			}
		}
	}
	return dropped
}

// dropUnknownFields removes what a built-in kind does not have: a plain create drops it, but an apply is refused.
func dropUnknownFields(manifest map[string]any) (notes []string, err error) {
	kind := (&unstructured.Unstructured{Object: manifest}).GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		return nil, nil
	}
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, fmt.Errorf("%s has no kind %s", kind.GroupVersion(), kind.Kind)
	}
	// An expression may give any type, and null passes for each.
	encoded, err := json.Marshal(mapTexts(manifest, "", func(_, text string) any {
		if strings.Contains(text, "${") {
			return nil
		}
		return text
	}, sameKey))
	if err != nil {
		return nil, err
	}
	unknown, err := strictjson.UnmarshalStrict(encoded, typed, strictjson.DisallowUnknownFields)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s takes a value of type %s", mismatch.Field, mismatch.Type) // err would quote a Secret
	} else if err != nil {
		return nil, err
	}
	for _, path := range dropFields(manifest, "", func(path string, _ any) bool {
		return slices.ContainsFunc(unknown, func(err error) bool {
			field, ok := errors.AsType[strictjson.FieldError](err)
			return ok && field.FieldPath() == path
		})
	}) {
		notes = append(notes, fmt.Sprintf("%s is left out, since a %s has no such field", path, kind.Kind))
	}
	return notes, nil
}

// keepClosed spells out a NetworkPolicy's empty lists of rules. Enforce would let a tenant fill one that is left out.
func keepClosed(manifest map[string]any) {
	spec, ok := manifest["spec"].(map[string]any)
	if !ok || manifest["kind"] != "NetworkPolicy" || manifest["apiVersion"] != "networking.k8s.io/v1" {
		return
	}
	types, _ := spec["policyTypes"].([]any)
	if spec["ingress"] == nil && (spec["policyTypes"] == nil || slices.Contains(types, "Ingress")) {
		spec["ingress"] = []any{}
	}
	if spec["egress"] == nil && slices.Contains(types, "Egress") {
		spec["egress"] = []any{}
	}
}
