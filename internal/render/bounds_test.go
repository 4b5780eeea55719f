package render

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

// largeInputs are as large as a tenant's annotations can be.
func largeInputs() Input {
	var groups strings.Builder
	for i := range 40_000 {
		fmt.Fprint(&groups, i, ",")
	}
	return input(map[string]string{"g": groups.String(), "a": strings.Repeat("a", 200_000)})
}

// costly holds expressions that would take seconds or gigabytes, with the limit that stops each.
var costly = map[string]string{
	"g.split(',').distinct()":           "distinct is given more",
	"g.split(',').hasAll(g.split(','))": "hasAll is given more",
	"a.replace('', a)":                  "replace is given more",
	"g.split(',').join(a)":              "join is given more",
	"a.indexOf(a)":                      "indexOf is given more",
	"a.matches(g)":                      "matches is given more",
	"a.matches('[a-z]{1,1000}x')":       "matches is given more",
	"matches(a, '((a|b){30}){30}x')":    "matches is given more",
	"'a'.matches(g.substring(0, 2000).replace(',', '{999}'))":                                            "matches is given more",
	"cel.bind(s, a.substring(0, 2000), lists.range(99).map(i, s.matches('^a{1,999}x')))":                 "limit of 200000",
	"toYAML(lists.range(999).map(i, a))":                                                                 "toYAML is given more",
	"'%s'.format([lists.range(999).map(i, a)])":                                                          "format is given more",
	"lists.range(9999).map(i, a.size())":                                                                 "limit of 200000",
	"lists.range(9999).map(i, toJSON(a))":                                                                "limit of 200000",
	"lists.range(9999).map(i, a.charAt(9))":                                                              "limit of 200000",
	"lists.range(9999).map(i, a.lowerAscii())":                                                           "limit of 200000",
	"lists.range(9999).map(i, a.split('b'))":                                                             "limit of 200000",
	"lists.range(9999).map(i, a.trim())":                                                                 "limit of 200000",
	"lists.range(9999).map(i, a.reverse())":                                                              "limit of 200000",
	"lists.range(9999).map(i, base64.decode(a))":                                                         "limit of 200000",
	"cel.bind(l, lists.range(9999), cel.bind(m, l.map(i, l), m == m))":                                   "== is given more",
	"cel.bind(l, lists.range(9999), cel.bind(m, l.map(i, l), m.flatten()))":                              "flatten is given more",
	"cel.bind(l, [1], " + strings.Repeat("cel.bind(l, l + l, ", 40) + "2 in l" + strings.Repeat(")", 41): "is given more",
}

func costlyRevision(t testing.TB, expression string) *Revision {
	return revision(t, withData(fmt.Sprintf(`a: "${cel.bind(g, ns.annotations.g, cel.bind(a, ns.annotations.a, %s))}"`, expression)))
}

func TestACostlyCallIsRefusedBeforeItIsMade(t *testing.T) {
	in := largeInputs()
	for expression, want := range costly {
		r := costlyRevision(t, expression)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := r.Render(in)
		runtime.ReadMemStats(&after)
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; err == nil || !strings.Contains(err.Error(), want) || allocated > 128 {
			t.Errorf("%s: allocated %d MiB and gave %v, want %q", expression, allocated, err, want)
		}
	}
}

func TestAnOrdinaryPatternFitsInALoop(t *testing.T) {
	r := costlyRevision(t, "string(lists.range(500).all(i, 'build.team-red.example.com'.matches('^[a-z0-9.-]{1,253}$')))")
	if _, err := r.Render(largeInputs()); err != nil {
		t.Error(err)
	}
}

func TestAnErrorQuotesLittleOfALongValue(t *testing.T) {
	_, err := costlyRevision(t, "ns.labels[a]").Render(largeInputs())
	if message := fmt.Sprint(err); !strings.Contains(message, "no such key: aaa") || len(message) > 1000 {
		t.Errorf("got %d bytes: %.200s", len(message), message)
	}
}

func BenchmarkCostlyCalls(b *testing.B) {
	in := largeInputs()
	for expression := range costly {
		r := costlyRevision(b, expression)
		b.Run(expression[:min(len(expression), 60)], func(b *testing.B) {
			for b.Loop() {
				if _, err := r.Render(in); err == nil {
					b.Fatal("it was not refused")
				}
			}
		})
	}
}
