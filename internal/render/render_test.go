package render

import (
	"encoding/json"
	"maps"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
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

func input(annotations map[string]string) Input {
	return Input{
		Namespace:  nsmeta.Inputs{Name: "team", UID: "1", Labels: map[string]string{"c": "3", "a": "1", "b": "2", v1alpha1.LabelPhase: "Active"}, Annotations: annotations},
		Namespaced: func(kind schema.GroupVersionKind) (bool, error) { return !strings.HasPrefix(kind.Kind, "Cluster"), nil },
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

func TestRenderErrorsNameTheFieldAndTheCause(t *testing.T) {
	note := map[string]string{"note": "fixed", "slash": "a/b", "big": strings.Repeat("x", 200_000)}
	named := func(name string) string { return strings.Replace(withData(""), "name: x", name, 1) }
	big := "a: '" + strings.Repeat("${ns.annotations.big}", 5) + "'"
	for spec, want := range map[string]string{
		withData(`a: '${ns.labels.none}'`):                                                              "spec.resources[0].manifest.data.a: ns.labels.none: no such key",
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
		"{}":                                              "spec.resources: Required",
		withData(`a: '${ns.nmae}'`):                       "the variables are ns.name",
		withData(`a: '${params.size}'`):                   `spec.parameters has no "size"`,
		withData(`a: '${hooks.v.arn}'`):                   `spec.hooks has no "v"`,
		withData(`a: '${item}'`):                          "only under forEach",
		withData(`a: '${self.x}'`):                        "only in readyWhen",
		withData(`a: 'x${ns.labels}'`):                    "cannot be part of a text",
		withData("") + "  when: ns.name":                  "spec.resources[0].when: Invalid value: \"ns.name\": must give true or false",
		withData("") + "  when: '${true}'":                "leave out the ${",
		withData("") + "  selector: {}":                   "give no name",
		withData("") + "external: true":                   "another program does the work",
		withData("") + "rollout: {waves: [{size: 150%}]}": "spec.rollout.waves[0].size",
		withData("") + "namespaceSelector: {matchLabels: {nsonboard.dev/phase: Active}}":                      "follows from the parts",
		withData("") + "parameters: [{name: a, label: a, default: x, enum: [b]}]":                             "spec.parameters[0].default",
		withData("") + "parameters: [{name: a, label: a, annotation: a}]":                                     "exactly one of label and annotation",
		withData("") + strings.TrimPrefix(withData("a: b"), "resources:\n"):                                   "duplicate of spec.resources[0]",
		"resources: [{manifest: {apiVersion: v1, kind: '${ns.name}', metadata: {name: x}}}]":                  "manifest.kind",
		"resources: [{manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, '${ns.name}': 1}}]":       "object's own fields",
		"resources: [{mode: Patch, manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, data: {}}}]": "cannot set a Secret's data",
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
