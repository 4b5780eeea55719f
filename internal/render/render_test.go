package render

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func component(t testing.TB, spec string) *v1alpha1.Component {
	t.Helper()
	c := &v1alpha1.Component{}
	c.Name = "test"
	if err := yaml.UnmarshalStrict([]byte(spec), &c.Spec); err != nil {
		t.Fatal(err)
	}
	return c
}

func revision(t testing.TB, spec string) *Revision {
	t.Helper()
	checked, errs := Check(component(t, spec))
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	return checked.Revision
}

// withData is the spec of one ConfigMap. Options of that resource can follow.
func withData(data string) string {
	return "resources:\n- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: x}, data: {" + data + "}}\n"
}

func secret(mode, value string) string {
	return "resources: [{mode: " + mode + ", manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, stringData: {a: '" + value + "'}}}]"
}

func lookup(ref string) string {
	return withData("") + "lookups: [{name: team, ref: {apiVersion: v1, " + ref + "}}]"
}

func input(annotations map[string]string) Input {
	return Input{
		Namespace: nsmeta.Inputs{Name: "team", UID: "1", Labels: map[string]string{"c": "3", "a": "1", "b": "2", v1alpha1.LabelPhase: "Active"}, Annotations: annotations},
	}
}

func TestValues(t *testing.T) {
	for data, want := range map[string]string{
		`a: '${1 + 1}', b: '${1 + 1}x', c: '${true}', d: '${[1, "a"]}'`:  `{"a":2,"b":"2x","c":true,"d":[1,"a"]}`,
		`'${ns.name}-key': '$${ns.name}'`:                                `{"team-key":"${ns.name}"}`,
		`a: '${null}', b: "${ns.labels[?'none']}", c: '${ns.labels.?a}'`: `{"c":"1"}`,
		`a: "${ns.labels.map(k, k).join('')}"`:                           `{"a":"abc"}`,
		`a: "${{'z': 1, 'y': 2, 'x': 3}.filter(k, k != 'y')}"`:           `{"a":["x","z"]}`,
		`a: "${['b', 'a'].map(item, item.upperAscii()).sort()}"`:         `{"a":["A","B"]}`,
		`a: "${base64.encode(bytes(ns.name))}"`:                          `{"a":"dGVhbQ=="}`,

		`a: "${fromYAML('{b: [1, no, 2030-01-31], 3: 1.5}')}", b: "${fromJSON('[1, null]')}"`:                         `{"a":{"3":1.5,"b":[1,"no","2030-01-31"]},"b":[1,null]}`,
		`a: "${{'b': {'c': 1}, 'd': 2, 'e': 3}.merge({'b': {}, 'e': omit()}).merge(fromYAML(''))}"`:                   `{"a":{"b":{},"d":2}}`,
		`a: "${ns.labels.transformList(item, self, item + self)}", b: "${ns.labels.transformMap(k, v, v == '1', k)}"`: `{"a":["a1","b2","c3"],"b":{"a":"a"}}`,

		`a: "${toJSON({'b': [1, ns.name], 'a': true})}"`:                                        `{"a":"{\"a\":true,\"b\":[1,\"team\"]}"}`,
		`a: "${toYAML({'b': 'yes', 'a': 'x: y'})}"`:                                             `{"a":"a: 'x: y'\nb: \"yes\"\n"}`,
		`a: "${cel.bind(item, ns.name + '!', item + item)}"`:                                    `{"a":"team!team!"}`,
		`a: "${ns.name == 'x' ? 'b' : omit()}", c: ['${omit()}', d]`:                            `{"c":["d"]}`,
		`a: "${{'b': omit(), 'c': null, 'd': [omit(), 1]}}"`:                                    `{"a":{"c":null,"d":[1]}}`,
		`a: "${quantity('2Gi').mul(ns.labels.c)}", b: "${quantity('1Gi').mul(1.5)}"`:            `{"a":"6Gi","b":"1536Mi"}`,
		`a: "${quantity('1').sub('250m').add(2)}", b: "${quantity(1).div(3)} each"`:             `{"a":"2750m","b":"334m each"}`,
		`a: "${quantity('1Gi').isGreaterThan('1G')}", b: "${quantity('1000m') == quantity(1)}"`: `{"a":true,"b":true}`,
		`a: "${quantity('2k').asInteger()}", b: "${string(quantity('4Gi').div(8))}"`:            `{"a":2000,"b":"512Mi"}`,
	} {
		r := revision(t, withData(data))
		for range 20 { // an order that depended on Go's maps would show
			objects, err := r.Render(input(nil))
			if err != nil {
				t.Fatalf("%s: %v", data, err)
			}
			if got, err := json.Marshal(objects[0].Content.Object["data"]); err != nil || string(got) != want {
				t.Fatalf("%s: got %s (%v), want %s", data, got, err, want)
			}
		}
	}
}

func TestATenantsTextFillsAValueAndNothingElse(t *testing.T) {
	r := revision(t, withData(`whole: '${ns.annotations.note}', part: '[${ns.annotations.note}]'`))
	random := rand.New(rand.NewPCG(3, 4))
	for range 2000 {
		text := awkwardText(random)
		objects, err := r.Render(input(map[string]string{"note": text}))
		want := map[string]any{
			"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "x", "namespace": "team"},
			"data": map[string]any{"whole": text, "part": "[" + text + "]"},
		}
		if err != nil || !reflect.DeepEqual(objects[0].Content.Object, want) {
			t.Fatalf("%q: got %v, %v", text, objects, err)
		}
	}
}

func TestALiteralManifestStaysAsItIs(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 2000 {
		want := map[string]any{awkwardText(random): []any{awkwardText(random)}}
		data, err := json.Marshal(want)
		if err != nil {
			t.Fatal(err)
		}
		objects, err := revision(t, withData(strings.TrimSuffix(string(data[1:]), "}"))+"  literal: true").Render(input(nil))
		if err != nil || !reflect.DeepEqual(objects[0].Content.Object["data"], want) {
			t.Fatalf("%q: got %v, %v", want, objects, err)
		}
	}
}

func TestRandomGivesLettersAndDigitsOfEveryKind(t *testing.T) {
	seen := sets.New[rune]()
	for range 10 {
		text := fmt.Sprint(random(types.Int(1000)))
		if seen.Insert([]rune(text)...); !regexp.MustCompile(`^[A-Za-z0-9]{1000}$`).MatchString(text) {
			t.Fatalf("got %q", text)
		}
	}
	if len(seen) != 62 {
		t.Errorf("got %d different characters", len(seen))
	}
}

func TestRenderErrorsNameTheFieldAndTheCause(t *testing.T) {
	note := map[string]string{"note": "fixed", "slash": "a/b", "big": strings.Repeat("x", 200_000)}
	named := func(name string) string { return strings.Replace(withData(""), "name: x", name, 1) }
	big := "a: '" + strings.Repeat("${ns.annotations.big}", 5) + "'"
	for spec, want := range map[string]string{
		withData(`a: '${ns.labels.none}'`):                                                              "spec.resources[0].manifest.data.a: ns.labels.none: no such key",
		withData(`a: "${quantity(ns.annotations.note)}"`):                                               `"fixed" is not a quantity`,
		withData(`a: "${quantity('1e999999999').add(1)}"`):                                              "is not a quantity",
		withData(`a: "${quantity(1).div(0)}"`):                                                          "division by zero",
		withData(`a: "${quantity('1500m').asInteger()}"`):                                               "is no int",
		secret("CreateOnce", "${random(0)}"):                                                            "random takes a length",
		secret("CreateOnce", "${ns.labels[random(9)]}"):                                                 "stringData.a: ns.labels.* is missing",
		withData(`fixed: a, '${ns.annotations.note}': b`):                                               `the key "fixed" comes twice`,
		named(`name: '${ns.annotations.slash}'`):                                                        `metadata.name: "a/b"`,
		named(`name: x, namespace: '${ns.annotations.slash}'`):                                          `metadata.namespace: "a/b"`,
		named(`name: x, labels: {"${'nsonboard.dev/' + ns.name}": a}`):                                  "nsonboard's own",
		withData("") + "  forEach: '[1, 2]'":                                                            "ConfigMap team/x is a duplicate",
		withData(big + ", b: '${ns.annotations.big}'"):                                                  "larger than the limit of 1048576 bytes",
		named("name: 'n${item}'") + "  forEach: lists.range(501)":                                       "limit of 500 objects",
		withData(`a: '${lists.range(999).map(a, lists.range(999).size())}'`):                            "limit of 200000 for an expression",
		withData("") + "  forEach: lists.range(999)\n  when: lists.range(9999)[0] > 0":                  "limit of 1000000 for a part",
		strings.Replace(withData(big), "name: x", "name: 'n${item}'", 1) + "  forEach: lists.range(20)": "16777216 bytes in all",
	} {
		objects, err := revision(t, spec).Render(input(note))
		if err == nil || objects != nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", spec, err, want)
		}
	}
}

func TestCheckNamesTheFieldAndTheCause(t *testing.T) {
	for spec, want := range map[string]string{
		"{}":                                                 "spec.resources: Required",
		withData(`a: '${ns.nmae}'`):                          "the variables are ns.name",
		withData(`a: '${params.size}'`):                      `spec.parameters has no "size"`,
		withData(`a: '${hooks.v.arn}'`):                      `spec.hooks has no "v"`,
		withData(`a: '${params.?size}'`):                     `spec.parameters has no "size"`,
		withData(`a: "${params['size']}"`):                   `spec.parameters has no "size"`,
		withData(`a: "${params[?'size']}"`):                  `spec.parameters has no "size"`,
		withData(`a: '${hooks.?v.arn}'`):                     `spec.hooks has no "v"`,
		withData(`a: '${HOME}'`):                             "write $${ or set literal: true",
		withData(`a: '${1:-x}'`):                             "write $${ or set literal: true",
		withData(`a: '${random(8)}'`) + "  mode: CreateOnce": RandomRule,
		secret("Enforce", "${random(8)}"):                    RandomRule,
		strings.Replace(secret("Initial", "${random(8)}"), "a: '${random(8)}'", "'${random(8)}': a", 1): RandomRule,
		withData("") + "match: ns.name":                                                                          "spec.match: Invalid value",
		withData("") + "match: has(params.a)":                                                                    "match sees only ns",
		withData(`a: "${lookups.?none.orValue('')}"`):                                                            `spec.lookups has no "none"`,
		lookup("kind: Secret, namespace: a, name: b"):                                                            "spec.lookups[0].ref.kind: Forbidden",
		lookup("kind: secret, namespace: a, name: b"):                                                            "spec.lookups[0].ref.kind: Forbidden",
		lookup("kind: ConfigMap, name: b"):                                                                       "give ref.namespace",
		lookup("kind: Namespace, namespace: a, name: b"):                                                         "leave out ref.namespace",
		lookup("kind: ConfigMap, namespace: 'team-${ns.name}', name: b"):                                         "spec.lookups[0].ref.namespace",
		lookup("kind: ConfigMap, namespace: a, name: '${lookups.team.data.a}'"):                                  `spec.lookups has no "team" before this`,
		withData("") + "  mode: Initial\n  protect: true":                                                        "spec.resources[0].protect",
		withData("") + "  mode: Patch\n  protect: true":                                                          "spec.resources[0].protect",
		withData("") + "  mode: Initial\n  prune: true":                                                          "spec.resources[0].prune",
		"resources: [{copy: {kind: Secret, namespace: a}}]":                                                      "exactly one of name and selector",
		"resources: [{copy: {kind: Secret, namespace: a, selector: {}, as: b}}]":                                 "spec.resources[0].copy.as",
		"resources: [{copy: {kind: ConfigMap, namespace: a, name: b, type: Opaque}}]":                            "spec.resources[0].copy.type",
		"resources: [{literal: true, manifest: {apiVersion: v1, kind: Secret, metadata: {name: '${ns.name}'}}}]": "manifest.metadata.name",
		withData(`a: '${item}'`):                                                                                 "only under forEach",
		withData(`a: '${self.x}'`):                                                                               "only in readyWhen",
		withData(`a: 'x${ns.labels}'`):                                                                           "cannot be part of a text",
		withData("") + "  when: ns.name":                                                                         "spec.resources[0].when: Invalid value: \"ns.name\": must give true or false",
		withData("") + "  when: '${true}'":                                                                       "leave out the ${",
		withData("") + "  selector: {}":                                                                          "give no name",
		withData("") + "external: true":                                                                          "another program does the work",
		withData("") + "rollout: {waves: [{size: 150%}]}":                                                        "spec.rollout.waves[0].size",
		withData("") + "namespaceSelector: {matchLabels: {nsonboard.dev/phase: Active}}":                         "follows from the parts",
		withData("") + "parameters: [{name: a, label: a, default: x, enum: [b]}]":                                "spec.parameters[0].default",
		withData("") + "parameters: [{name: a, label: a, annotation: a}]":                                        "exactly one of label and annotation",
		withData("") + strings.TrimPrefix(withData("a: b"), "resources:\n"):                                      "duplicate of spec.resources[0]",
		"resources: [{manifest: {apiVersion: v1, kind: '${ns.name}', metadata: {name: x}}}]":                     "manifest.kind",
		"resources: [{manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, '${ns.name}': 1}}]":          "object's own fields",
		"resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, data: {}}}]":    "cannot set a Secret's data",
	} {
		if _, errs := Check(component(t, spec)); len(errs) == 0 || !strings.Contains(errs.ToAggregate().Error(), want) {
			t.Errorf("%s\ngot %v, want %q", spec, errs, want)
		}
	}
}

func TestAManifestPastedFromTheClusterRendersLikeACleanOne(t *testing.T) {
	const pasted = `resources: [{manifest: {apiVersion: v1, kind: Secret, stringData: {a: b}, status: {x: 1},
  metadata: {name: x, uid: "7", resourceVersion: "9", creationTimestamp: null}}}]`
	got, err := revision(t, pasted).Render(input(nil))
	want := map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "x", "namespace": "team"}, "data": map[string]any{"a": "Yg=="}}
	if err != nil || !reflect.DeepEqual(got[0].Content.Object, want) {
		t.Errorf("got %v, %v", got, err)
	}
}

// These hashes are stored on namespaces. If they change, an upgrade rewrites every one and starts a rollout.
func TestStoredHashesStayTheSame(t *testing.T) {
	r := revision(t, "parameters: [{name: a, label: a}]\n"+withData("a: '${ns.labels.b}'")+"suspend: true")
	if got, want := r.Hash(input(nil).Namespace).String(), "6e002c2e85.f04e801cb7ce7cb3"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestTheHashCoversOnlyWhatTheRevisionCanRead(t *testing.T) {
	before := input(nil).Namespace
	withLabel := func(key string) nsmeta.Inputs {
		after := before
		after.Labels = maps.Clone(before.Labels)
		after.Labels[key] = "changed"
		return after
	}
	byParameter := revision(t, "parameters: [{name: a, label: a}]\n"+withData("a: '${params.a}'"))
	byLabels := revision(t, withData("a: '${ns.labels.a}'"))
	for _, c := range []struct {
		r       *Revision
		label   string
		changes bool
	}{{byParameter, "a", true}, {byParameter, "b", false}, {byLabels, "b", true}, {byLabels, v1alpha1.LabelPhase, false}} {
		if changed := c.r.Hash(before) != c.r.Hash(withLabel(c.label)); changed != c.changes {
			t.Errorf("revision %s, label %s: changed is %t", c.r.ID, c.label, changed)
		}
	}
}

func TestAStoredComponentOpensWithANameThatAdmissionWouldRefuse(t *testing.T) {
	stored, errs := Load(component(t, withData(`a: "${params.?size.orValue('none')}"`)))
	if len(errs) > 0 {
		t.Fatal(errs)
	}
	objects, err := stored.Revision.Render(input(nil))
	if err != nil || !reflect.DeepEqual(objects[0].Content.Object["data"], map[string]any{"a": "none"}) {
		t.Errorf("got %v, %v", objects, err)
	}
}
