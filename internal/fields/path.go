// Package fields works out who owns which fields of an object, what an apply would leave of them, and
// how a Patch's fields go on someone else's object and come off again. It does no I/O.
package fields

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// lookUp follows a path, as managedFields has them, into an object.
func lookUp(at any, path fieldpath.Path) (found any, ok bool) {
	for _, step := range path {
		if step.FieldName != nil {
			fields, _ := at.(map[string]any)
			at, ok = fields[*step.FieldName]
		} else {
			list, _ := at.([]any)
			i := slices.IndexFunc(list, func(entry any) bool { return names(step, entry) })
			if ok = i >= 0; ok {
				at = list[i]
			}
		}
		if !ok {
			return nil, false
		}
	}
	return at, true
}

func has(object map[string]any, path fieldpath.Path) bool {
	_, ok := lookUp(object, path)
	return ok
}

// names reports whether a step of a path stands for a list's entry.
func names(step fieldpath.PathElement, entry any) bool {
	if step.Key == nil {
		return step.Value != nil && value.Equals(*step.Value, value.NewValueInterface(entry))
	}
	fields, _ := entry.(map[string]any)
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		given, ok := fields[key.Name]
		if key.Name == "protocol" { // the one built-in key with a default, and ports often differ in it alone
			return orTCP(given) != orTCP(key.Value.Unstructured())
		}
		return ok && !value.Equals(key.Value, value.NewValueInterface(given))
	})
}

func orTCP(protocol any) string {
	text, _ := protocol.(string)
	return cmp.Or(text, "TCP")
}

// steps returns the first steps of a set's paths.
func steps(set *fieldpath.Set) []fieldpath.PathElement {
	all := slices.Collect(set.Members.All())
	for step := range set.Children.All() {
		if !set.Members.Has(step) {
			all = append(all, step)
		}
	}
	return all
}

// pathsOf is for a loop that may end early, which the set's own iterator answers with a panic.
func pathsOf(set *fieldpath.Set) (all []fieldpath.Path) {
	set.Iterate(func(path fieldpath.Path) { all = append(all, path.Copy()) })
	return all
}

// reaches reports whether a set has the path, or one below it.
func reaches(set *fieldpath.Set, path fieldpath.Path) bool {
	if set.Has(path) {
		return true
	}
	for _, step := range path {
		set = set.WithPrefix(step)
	}
	return !set.Empty()
}

func filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range set.All() {
		if keep(path) {
			kept.Insert(path)
		}
	}
	return kept
}

// remove deletes the paths from a value, in place, and with them each map or list that they leave empty.
func remove(from any, paths *fieldpath.Set) (rest any, empty bool) {
	switch v := from.(type) {
	case map[string]any:
		for _, step := range steps(paths) {
			if step.FieldName == nil {
				continue
			}
			name, below := *step.FieldName, paths.WithPrefix(step)
			if v[name], empty = remove(v[name], below); empty || below.Empty() {
				delete(v, name)
			}
		}
		return v, len(v) == 0
	case []any:
		for _, step := range steps(paths) {
			switch i := slices.IndexFunc(v, func(entry any) bool { return names(step, entry) }); {
			case i < 0:
			case paths.Members.Has(step):
				v = slices.Delete(v, i, i+1)
			default:
				v[i], _ = remove(v[i], paths.WithPrefix(step))
			}
		}
		return v, len(v) == 0
	default:
		return from, from == nil
	}
}

// project returns what a value has at the paths, and nil for each that it lacks. With no paths it is the whole value.
func project(from any, paths *fieldpath.Set) any {
	known := steps(paths)
	if len(known) == 0 {
		return from
	}
	if list, isList := from.([]any); isList {
		// By a map, since a tenant can make the list long, and a watch waits for this.
		byKey := make(map[string]fieldpath.PathElement, len(known))
		for _, step := range known {
			byKey[keyOf(known[0], entryOf(step))] = step
		}
		var kept []any
		for _, entry := range list {
			if step, ok := byKey[keyOf(known[0], entry)]; ok {
				kept = append(kept, project(entry, paths.WithPrefix(step)))
			}
		}
		return kept
	}
	fields, _ := from.(map[string]any)
	kept := make(map[string]any, len(known))
	for _, step := range known {
		if step.FieldName != nil {
			kept[*step.FieldName] = project(fields[*step.FieldName], paths.WithPrefix(step))
		}
	}
	return kept
}

// maxKeyFields is far more than any list has.
const maxKeyFields = 16

// keyOf tells a list's entry from the others, by what one of the list's steps goes by.
func keyOf(like fieldpath.PathElement, entry any) string {
	if like.Key == nil {
		return fmt.Sprint(entry)
	}
	fields, _ := entry.(map[string]any)
	var key []any
	for _, field := range (*like.Key)[:min(len(*like.Key), maxKeyFields)] {
		if key = append(key, fields[field.Name]); field.Name == "protocol" {
			key[len(key)-1] = orTCP(fields[field.Name])
		}
	}
	return fmt.Sprintln(key...)
}

// entryOf returns the least entry that a step names.
func entryOf(step fieldpath.PathElement) any {
	if step.Value != nil {
		return (*step.Value).Unstructured()
	}
	entry := map[string]any{}
	for _, field := range ptr.Deref(step.Key, nil) {
		entry[field.Name] = field.Value.Unstructured()
	}
	return entry
}

// merge puts a manifest's value over a stored one, in place. The owned paths tell which lists merge by entry.
func merge(stored, manifest any, owned *fieldpath.Set) any {
	switch want := manifest.(type) {
	case map[string]any:
		have, ok := stored.(map[string]any)
		if !ok {
			return want
		}
		for name, field := range want {
			step := fieldpath.FieldNameElement(name)
			if below := owned.WithPrefix(step); below.Empty() && (owned.Members.Has(step) || strings.HasSuffix(name, "Selector")) {
				have[name] = field // it is owned as a whole
			} else {
				have[name] = merge(have[name], field, below)
			}
		}
		return have
	case []any:
		have, _ := stored.([]any)
		known := steps(owned)
		if len(known) == 0 {
			return want
		}
		var merged []any
		met := make([]bool, len(have))
		for _, entry := range want {
			if k := slices.IndexFunc(known, func(step fieldpath.PathElement) bool { return names(step, entry) }); k >= 0 {
				if i := slices.IndexFunc(have, func(other any) bool { return names(known[k], other) }); i >= 0 && !met[i] {
					entry, met[i] = merge(have[i], entry, owned.WithPrefix(known[k])), true
				}
			}
			merged = append(merged, entry)
		}
		for i, other := range have {
			if !met[i] {
				merged = slices.Insert(merged, min(i, len(merged)), other)
			}
		}
		return merged
	default:
		return manifest
	}
}
