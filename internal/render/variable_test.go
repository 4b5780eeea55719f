package render

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestVariablesParsersAndExpired(t *testing.T) {
	now := time.Date(2030, 1, 31, 12, 0, 0, 0, time.UTC)
	for _, c := range []struct{ variables, value, want, next string }{
		{`{name: a, value: {b: ['${ns.name}', 2]}}, {name: c, value: '${vars.a.b}'}`, "vars.c", "[team 2]", ""},
		{`{name: a, value: '${int(ns.name)}'}`, "ns.name == 'team' ? 1 : vars.a", "1", ""},
		{`{name: a, value: {b: '${int(ns.name)}'}}`, "vars.a.b", "spec.variables[0].value.b: int(ns.name)", ""},
		{`{name: a, value: '${vars.b}'}, {name: b, value: 1}`, "1", `spec.variables has no "b" before this`, ""},
		{`{name: a, value: '${random(8)}'}`, "1", RandomRule, ""},
		{`{name: a}`, "1", "spec.variables[0].value: Required", ""},
		{"", "fromYAML('[&a b, *a]')", "aliases are not allowed", ""},
		{"", "fromYAML('{a: 1, a: 2}')", "comes twice", ""},
		{"", "fromYAML(lists.range(30000).map(i, 'aaaaaaaaa').join())", "limit", ""},
		{"", "fromJSON('{')", "fromJSON: ", ""},
		{"", "dyn({}).merge([])", "merge takes maps", ""},
		{"", "expired('2030-01-31T12:00:00Z')", "true", ""},
		{"", "expired('2030-01-30')", "true", ""},
		{"", "expired('2030-01-31') || expired('2031-01-01')", "false", "2030-02-01T00:00:00Z"},
		{"", "expired('2030-01-31T12:00:00-01:00')", "false", "2030-01-31T13:00:00Z"},
		{"", "expired('next week')", "no RFC 3339 time or date", ""},
	} {
		in := input(nil)
		in.Clock = &Clock{Now: now}
		checked, errs := Check(component(t, "variables: ["+c.variables+"]\n"+withData(`a: "${`+c.value+`}"`)))
		got, next := fmt.Sprint(errs), ""
		if len(errs) == 0 {
			objects, err := checked.Revision.Render(in)
			if got = fmt.Sprint(err); err == nil {
				got = fmt.Sprint(objects[0].Content.Object["data"])
			}
		}
		if !in.Clock.Next.IsZero() {
			next = in.Clock.Next.UTC().Format(time.RFC3339)
		}
		if !strings.Contains(got, c.want) || next != c.next {
			t.Errorf("%s with [%s] gives %s, until %q; want %s, until %q", c.value, c.variables, got, next, c.want, c.next)
		}
	}
}

func TestOnlyAnObjectThatIsNotTheTenantsCountsAsData(t *testing.T) {
	const spec = `lookups:
- {name: shared, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: a}}
- {name: own, ref: {apiVersion: v1, kind: ConfigMap, namespace: '${ns.name}', name: a}}
variables: [{name: first, value: '${lookups.shared}'}, {name: second, value: ['${vars.first}']}, {name: own, value: '${lookups.own}'}]
`
	for read, want := range map[string]bool{"lookups.shared": true, "vars.second": true, "vars[ns.name]": true, "lookups.own": false, "vars.own": false} {
		r := revision(t, spec+withData("")+"  when: "+read+" != null")
		if got := r.FollowsData(Ref{Kind: schema.GroupKind{Kind: "ConfigMap"}, Name: "x"}, false); got != want {
			t.Errorf("%s follows data: %t, want %t", read, got, want)
		}
	}
}

func TestALookupKnowsTheFieldsThatMayBeRead(t *testing.T) {
	for read, want := range map[string]string{
		"has(lookups.team) && has(lookups.team.data.a)": "[[data a]]",
		"lookups.?team.?data['a.b'].hasValue()":         "[[data a.b]]",
		"lookups.team.spec.ports[0].port == 1":          "[[spec ports]]",
		"lookups.team.data[ns.name] == ''":              "[[data]]",
		"ns.labels[lookups.team.kind] == ''":            "[[kind]]",
		"cel.bind(t, lookups.team, t.a)":                "[[]]",
		"lookups[ns.name].a":                            "[[]]",
	} {
		r := revision(t, withData(`a: "${`+read+`}"`)+"lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: hub, name: a}}]")
		if got := fmt.Sprint(r.Lookups[0].Fields); got != want {
			t.Errorf("%s reads %s, want %s", read, got, want)
		}
	}
}
