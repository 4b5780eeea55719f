package importer

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// familyWriter adds a family's resource and tables to a spec.
type familyWriter struct {
	*family
	*outline
	expressions map[string]expr.Value
	spec        *v1alpha1.ComponentSpec
	prefix      string
	used        map[*variant]bool
}

func (w *familyWriter) write(tenants []*tenant) {
	_, chosen := w.written(w.usual)
	if w.param != "" {
		byParam := map[string]any{}
		for value, c := range w.byParam {
			byParam[escaped("", value)], _ = w.written(c)
		}
		chosen = w.table("By"+strings.ToUpper(w.param[:1])+w.param[1:], byParam) + "[?params." + w.param + "].orValue(" + chosen + ")"
	}
	if len(w.needs) > 0 {
		_, none := w.written(nil)
		var set []string
		for _, name := range w.needs {
			set = append(set, "params."+name+" != ''")
		}
		chosen = strings.TrimSuffix(strings.Join(set, " && ")+" ? "+chosen+" : "+none, " ? true : false")
	}
	exceptions := map[string]any{}
	for _, t := range tenants {
		if !slices.Equal(w.has[t], w.expected(t)) {
			exceptions[t.name], _ = w.written(w.has[t])
		}
	}
	if len(exceptions) > 0 {
		chosen = w.table("ByNamespace", exceptions) + "[?ns.name].orValue(" + chosen + ")"
	}
	res, entry := w.members[0].resource, "item"
	if len(w.gaps) > 0 {
		res.ForEach = chosen
	} else if chosen != "true" {
		res.When = chosen
	}
	if len(w.gaps) > 0 && !w.isShortText() {
		entries := map[string]any{}
		for v := range maps.Keys(w.used) {
			entries[escaped("", v.name)] = w.entry(slices.Index(w.variants, v))
		}
		entry = w.table("Variants", entries) + "[item]"
	}
	if res.Copy == nil {
		res.Manifest = encode(w.filled(w.manifest, entry))
	}
	w.spec.Resources = append(w.spec.Resources, res)
}

func (w *familyWriter) table(suffix string, entries map[string]any) string {
	w.spec.Variables = append(w.spec.Variables, v1alpha1.Variable{Name: w.prefix + suffix, Value: *encode(entries)})
	return "vars." + w.prefix + suffix
}

// written returns a choice as an entry of a table, and as CEL. It is a list, or with only one variant true or false.
func (w *familyWriter) written(c choice) (entry any, cel string) {
	if len(w.gaps) == 0 {
		return len(c) > 0, fmt.Sprint(len(c) > 0)
	}
	entries, sources := []any{}, []string{}
	for _, v := range c {
		item := expr.Constant(v.name)
		if w.used[v] = true; w.isShortText() {
			item = w.expressions[fmt.Sprint(w.entry(slices.Index(w.variants, v)))]
		}
		entries, sources = append(entries, item.Template()), append(sources, item.CEL())
	}
	return entries, "[" + strings.Join(sources, ", ") + "]"
}
