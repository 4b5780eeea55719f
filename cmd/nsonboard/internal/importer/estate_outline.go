package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
)

// outline is the manifest that some variants share, with a gap wherever they differ.
type outline struct {
	manifest any
	// gaps leaves out those that follow from another.
	gaps []*gap
}

type gap struct {
	path []string
	name string
	// values has each variant's, and nil where it lacks the field.
	values []any
	// like is another gap, whose text stands between before and after in this one.
	like          *gap
	before, after string
}

func outlineOf(variants []*variant) *outline {
	values := make([]any, len(variants))
	for i, v := range variants {
		values[i] = v.manifest
	}
	o := &outline{}
	o.manifest, o.gaps, _ = merge(values, nil)
	for _, g := range o.gaps {
		for _, other := range o.gaps {
			if g != other && g.like == nil && other.like == nil {
				g.derive(other)
			}
		}
	}
	o.gaps = slices.DeleteFunc(o.gaps, func(g *gap) bool { return g.like != nil })
	names := sets.New[string]()
	for _, g := range o.gaps {
		steps := 1
		if slices.ContainsFunc(o.gaps, func(other *gap) bool { return other != g && other.ending(1) == g.ending(1) }) {
			steps++
		}
		g.name = identifier(g.ending(steps), names.Has)
		names.Insert(g.name)
	}
	return o
}

// ending returns the last keys of the path, without the indexes.
func (g *gap) ending(steps int) string {
	keys := slices.DeleteFunc(slices.Clone(g.path), func(step string) bool { return strings.Trim(step, "0123456789") == "" })
	return strings.Join(keys[max(0, len(keys)-steps):], " ")
}

// merge also returns the size of what the values share. Where that is little, one gap reads better than many.
func merge(values []any, path []string) (merged any, gaps []*gap, shared int) {
	first, size := expr.JSON(values[0]), 0
	same := true
	for _, value := range values {
		written := expr.JSON(value)
		same, size = same && written == first, size+len(written)
	}
	if same {
		return values[0], nil, len(first)
	}
	whole := &gap{path: path, values: values}
	columns, isList := columnsOf(values)
	fields := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(columns)) {
		field, more, sharedThere := merge(columns[key], append(slices.Clip(path), key))
		if fields[key], gaps = field, append(gaps, more...); sharedThere > 0 {
			shared += len(key) + sharedThere
		}
	}
	at := strings.Join(path, ".")
	switch worthwhile := len(columns) == 1 || 3*shared*len(values) >= size; {
	case columns == nil, at == "spec.hard", !worthwhile && !slices.Contains([]string{"", "metadata", "spec"}, at):
		return whole, []*gap{whole}, 0
	case isList:
		entries := make([]any, len(fields))
		for i := range entries {
			entries[i] = fields[fmt.Sprint(i)]
		}
		return entries, gaps, shared
	default:
		return fields, gaps, shared
	}
}

// columnsOf returns what each value has at each key or index, if they are all maps, or all lists of one length.
func columnsOf(values []any) (columns map[string][]any, isList bool) {
	columns = map[string][]any{}
	lengths := sets.New[int]()
	for i, value := range values {
		put := func(key string, field any) {
			if columns[key] == nil {
				columns[key] = make([]any, len(values))
			}
			columns[key][i] = field
		}
		switch typed := value.(type) {
		case map[string]any:
			lengths.Insert(-1)
			for key, field := range typed {
				put(key, field)
			}
		case []any:
			lengths.Insert(len(typed))
			for index, entry := range typed {
				put(fmt.Sprint(index), entry)
			}
		default:
			return nil, false
		}
	}
	if len(lengths) > 1 {
		return nil, false
	}
	return columns, !lengths.Has(-1)
}

// derive notes if the gap is always another's text with the same around it, as a binding's name may be its subject's.
func (g *gap) derive(other *gap) {
	var before, after string
	for i, value := range g.values {
		text, isText := value.(string)
		inner, hasText := other.values[i].(string)
		if i == 0 {
			before, after, _ = strings.Cut(text, inner)
		}
		if !isText || !hasText || text != before+inner+after || strings.Contains(before, "$") {
			return
		}
	}
	g.like, g.before, g.after = other, before, after
}

// isShortText reports whether the one gap is best filled by the entries of forEach themselves.
func (o *outline) isShortText() bool {
	return len(o.gaps) == 1 && !slices.ContainsFunc(o.gaps[0].values, func(value any) bool {
		text, ok := value.(string)
		return !ok || len(text) > 63
	})
}

func (o *outline) isOneValue() bool {
	return len(o.gaps) == 1 && !o.gaps[0].isOptional()
}

func (g *gap) isOptional() bool {
	return slices.ContainsFunc(g.values, func(value any) bool { return value == nil })
}

// entry returns what fills the gaps for the variant at an index.
func (o *outline) entry(index int) any {
	if o.isOneValue() {
		return o.gaps[0].values[index]
	}
	fields := map[string]any{}
	for _, g := range o.gaps {
		if g.values[index] != nil {
			fields[g.name] = g.values[index]
		}
	}
	return fields
}

// filled returns a part of the manifest, with the gaps read from the entry that some CEL gives.
func (o *outline) filled(value any, entry string) any {
	switch typed := value.(type) {
	case *gap:
		if typed.like != nil {
			return typed.before + fmt.Sprint(o.filled(typed.like, entry)) + typed.after
		}
		field := expr.Object(entry).Key(typed.name)
		switch {
		case o.isOneValue():
			field = expr.Object(entry)
		case typed.isOptional():
			field = field.Default(expr.Object("omit()"))
		}
		return field.Template()
	case []any:
		entries := make([]any, len(typed))
		for i, one := range typed {
			entries[i] = o.filled(one, entry)
		}
		return entries
	case map[string]any:
		fields := map[string]any{}
		for key, field := range typed {
			fields[key] = o.filled(field, entry)
		}
		return fields
	default:
		return value
	}
}
