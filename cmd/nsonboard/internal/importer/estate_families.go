package importer

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/internal/render"
)

// fewResources is how many an estate gets, unless most of its namespaces have more.
const fewResources = 25

// family is the objects that become one resource.
type family struct {
	members []*member
	// variants are sorted with the commonest first, and has lists each tenant's in that order.
	variants []*variant
	has      map[*tenant]choice

	// usual is what a namespace gets that has no entry in byParam, whose keys are the values of param.
	// Both go only to one that has the parameters in needs.
	usual   choice
	param   string
	byParam map[string]choice
	needs   []string
}

// variant is the members that are alike.
type variant struct {
	name     string
	manifest map[string]any
	members  []*member
}

// choice is what one namespace has of a family.
type choice []*variant

func newFamily(members []*member) *family {
	f := &family{members: members, has: map[*tenant]choice{}}
	for _, alike := range groupBy(members, func(m *member) string { return expr.JSON(m.manifest) }) {
		v := &variant{manifest: alike[0].manifest, members: alike}
		f.variants = append(f.variants, v)
		for _, m := range alike {
			f.has[m.tenant] = append(f.has[m.tenant], v)
		}
	}
	return f
}

func (f *family) kind() schema.GroupKind { return f.members[0].kind }

// groupBy returns the largest group first.
func groupBy[T any](all []T, key func(T) string) [][]T {
	var groups [][]T
	at := map[string]int{}
	for _, one := range all {
		k := key(one)
		if _, seen := at[k]; !seen {
			at[k], groups = len(groups), append(groups, nil)
		}
		groups[at[k]] = append(groups[at[k]], one)
	}
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}

func (e *estate) isMost(count int) bool { return 2*count > len(e.tenants) }

// isNearlyAll is the measure for what gives access, which a large team must not meet by itself.
func (e *estate) isNearlyAll(count int) bool { return 10*count >= 9*len(e.tenants) }

// families returns those that are worth a resource, and the other objects.
func (e *estate) families(members []*member) (families []*family, rest []*member) {
	var all []*family
	for _, ofKind := range groupBy(members, func(m *member) string { return m.GetAPIVersion() + m.GetKind() + string(m.resource.Mode) }) {
		all = append(all, e.familiesOfKind(ofKind)...)
	}
	slices.SortStableFunc(all, func(a, b *family) int { return len(b.members) - len(a.members) })
	var others []*family
	taken := 0
	for _, f := range all {
		switch most := e.isMost(len(f.has)); {
		case f.members[0].resource.Copy != nil && (len(f.has) < 2 || !e.isNearlyAll(len(f.has))):
			rest = append(rest, f.members...)
		// Two tenants may each have a Deployment called api, which is theirs to change.
		case most || len(families) < fewResources && (render.IsGuardrail(f.kind()) || 2*len(f.variants) <= len(f.members)):
			families, taken = append(families, f), taken+len(f.members)
		default:
			others = append(others, f)
		}
	}
	// Those are taken only as far as that brings nine in ten objects within reach.
	enough := func() bool { return 10*taken >= 9*len(members) }
	more := 0
	for ; !enough() && more < min(len(others), fewResources-len(families)); more++ {
		taken += len(others[more].members)
	}
	if !enough() {
		more = 0
	}
	for _, f := range others[more:] {
		rest = append(rest, f.members...)
	}
	return append(families, others[:more]...), rest
}

func (e *estate) familiesOfKind(members []*member) (families []*family) {
	kind := members[0].kind
	var strays []*member
	groups := e.namesakes(members)
	// Many that each have a few namespaces, such as a Role for each team, are one table.
	few := max(1, len(e.tenants)/4)
	if small := slices.DeleteFunc(slices.Clone(groups), func(g []*member) bool { return len(g) == 1 || len(g) > few }); len(small) < 4 {
		few = 1
	}
	for _, group := range groups {
		f := newFamily(group)
		// A namespace has the quota small or the quota large, and not both.
		rival := slices.IndexFunc(families, func(other *family) bool { return render.IsLimit(kind) && !other.meets(f) })
		switch {
		case rival >= 0:
			families[rival].members = append(families[rival].members, group...)
			maps.Copy(families[rival].has, f.has)
		case len(f.has) <= few && render.IsGuardrail(kind) && (len(families) > 0 || !render.IsLimit(kind)):
			strays = append(strays, group...)
		default:
			families = append(families, f)
		}
	}
	for i, f := range families {
		families[i] = newFamily(f.members)
	}
	if len(strays) > 0 {
		families = append(families, newFamily(strays))
	}
	return families
}

func (f *family) meets(other *family) bool {
	return slices.ContainsFunc(other.members, func(m *member) bool { return f.has[m.tenant] != nil })
}

// namesakes groups the objects of a kind by name. The bindings admin-blue and admin-red, which are named for their subjects, count as one.
func (e *estate) namesakes(members []*member) (groups [][]*member) {
	for _, group := range groupBy(members, (*member).job) {
		f, byName := newFamily(group), groupBy(group, (*member).name)
		// One that most namespaces have beside their own stands alone.
		for len(byName) > 1 && e.isMost(len(slices.DeleteFunc(slices.Clone(byName[0]), func(m *member) bool { return len(f.has[m.tenant]) == 1 }))) {
			groups, byName = append(groups, byName[0]), byName[1:]
			f = newFamily(slices.Concat(byName...))
		}
		groups = append(groups, slices.Concat(byName...))
	}
	slices.SortStableFunc(groups, func(a, b []*member) int { return len(b) - len(a) })
	return groups
}

func (m *member) name() string {
	return cmp.Or((&unstructured.Unstructured{Object: m.manifest}).GetName(), m.GetName())
}

func (m *member) job() string {
	if m.resource.Copy != nil {
		return m.name() + " " + contentOf(m.Object)
	}
	if subjects := subjectsOf(m.manifest); render.IsBinding(m.kind) && len(subjects) > 0 {
		subject, _ := subjects[0].(map[string]any)
		name, _ := subject["name"].(string)
		return roleOf(m.manifest) + " " + strings.Replace(m.name(), name, "*", 1)
	}
	return m.name()
}

func subjectsOf(binding map[string]any) []any {
	subjects, _ := binding["subjects"].([]any)
	return subjects
}

func roleOf(binding map[string]any) string {
	name, _, _ := unstructured.NestedString(binding, "roleRef", "name")
	return name
}
