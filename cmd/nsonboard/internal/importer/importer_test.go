package importer_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/offline"
)

// world is what the imported Components are rendered for.
const world = `
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop-prod
  labels: {nsonboard.dev/enabled: "true", env: prod, team: Web, example.com/size: "12", blank: ""}
  annotations: {groups: "dev,ops", nsonboard.dev/requested-by: alice}
---
apiVersion: v1
kind: Namespace
metadata:
  name: ci-dev
  labels: {nsonboard.dev/enabled: "true", env: dev}
  annotations: {nsonboard.dev/requested-by: "system:serviceaccount:ci:runner"}
---
{apiVersion: v1, kind: Namespace, metadata: {name: bare, labels: {nsonboard.dev/enabled: "true"}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: limits, labels: {share: all}}, data: {prod: "50", dev: "5", shop-prod: own, allowed: '["ci-dev", "bar"]'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: platform, name: env-prod}, data: {zone: east}}
`

func read(t testing.TB, text string) *manifests.Set {
	t.Helper()
	files, err := manifests.Read(manifests.Sources{Paths: []string{"-"}, Stdin: strings.NewReader(text)})
	if err != nil {
		t.Fatalf("%v in:\n%s", err, text)
	}
	return files
}

type imported struct {
	*importer.Result
	t      testing.TB
	output string
}

func importText(t testing.TB, text string, o importer.Options) imported {
	t.Helper()
	result, err := importer.FromFiles(read(t, text), o)
	var output strings.Builder
	if err == nil {
		err = result.Write(&output)
	}
	if err != nil {
		t.Fatal(err)
	}
	return imported{result, t, output.String()}
}

// objects renders the output, which must lack nothing.
func (i imported) objects() []offline.Object {
	i.t.Helper()
	rendered, err := offline.Render(read(i.t, i.output+world), offline.Options{})
	if err != nil || len(i.Refusals) > 0 {
		i.t.Fatalf("%v, and the refusals %q, for:\n%s", err, i.Refusals, i.output)
	}
	return rendered.Objects
}

// gives wants these objects, each as namespace/name.
func (i imported) gives(want string) {
	i.t.Helper()
	if got := places(i.objects()); got != want {
		i.t.Errorf("got %q, want %q from:\n%s", got, want, i.output)
	}
}

// givesOrFails is gives, for Components that also fail with these words.
func (i imported) givesOrFails(want string, words ...string) {
	i.t.Helper()
	rendered, err := offline.Render(read(i.t, i.output+world), offline.Options{})
	if contains(i.t, fmt.Sprint(err), words...); places(rendered.Objects) != want {
		i.t.Errorf("got %q, want %q from:\n%s", places(rendered.Objects), want, i.output)
	}
}

func places(objects []offline.Object) string {
	var all []string
	for _, o := range objects {
		all = append(all, o.Ref.Namespace+"/"+o.Ref.Name)
	}
	return strings.Join(all, " ")
}

// renders wants the objects of shop-prod, as a YAML list.
func (i imported) renders(want string) {
	i.t.Helper()
	var objects []any
	for _, o := range i.objects() {
		if o.Namespace == "shop-prod" {
			objects = append(objects, o.Content.Object)
		}
	}
	got, err := json.Marshal(objects)
	wanted, wantErr := yaml.YAMLToJSON([]byte(want))
	if err != nil || wantErr != nil || string(got) != string(wanted) {
		i.t.Errorf("(%v, %v) got\n%s\nwant\n%s\nfrom:\n%s", err, wantErr, got, wanted, i.output)
	}
}

// notes wants each text both in a comment and in a remark.
func (i imported) notes(texts ...string) {
	i.t.Helper()
	comments := slices.DeleteFunc(strings.Split(i.output, "\n"), func(line string) bool { return !strings.HasPrefix(line, "#") })
	contains(i.t, strings.Join(comments, "\n"), texts...)
	contains(i.t, strings.Join(i.Remarks, "\n"), texts...)
}

func contains(t testing.TB, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("no %q in:\n%s", part, text)
		}
	}
}

func TestTextStaysText(t *testing.T) {
	texts := []string{
		"", "yes", "on", "n", "~", "null", "012", "0o7", "1e3", "1_000", "12:30", "2001-01-01", "<<", "=", "a: b", "it's", "'", `"\`, "# x", "-", "a\n---\nb\n",
		" a\nb", "\n\na", "a\n\tb\n\n", "a \n b ", "a\r\nb", "a\u2028b\nc", "\u0085", "\x1b[0m", "😀", "${HOME}", "$${x}", "${", "$", strings.Repeat("long ", 100),
	}
	data := map[string]any{}
	for _, text := range texts {
		data[text] = []string{text}
	}
	for _, name := range []string{"plain", "shop"} { // with the second, the manifest cannot be literal
		encoded, err := json.Marshal(map[string]any{"apiVersion": "example.com/v1", "kind": "Thing", "metadata": map[string]any{"name": name}, "spec": data})
		if err != nil {
			t.Fatal(err)
		}
		result := importText(t, string(encoded), importer.Options{Name: "c", Namespace: "shop"})
		if got := result.objects()[0].Content.Object["spec"]; fmt.Sprintf("%q", got) != fmt.Sprintf("%q", data) {
			t.Errorf("got\n%q\nwant\n%q", got, data)
		}
		if literal := strings.Contains(result.output, "literal: true"); literal != (name == "plain") {
			t.Errorf("%s: literal is %v", name, literal)
		}
	}
}

func TestBadInput(t *testing.T) {
	const settings = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {a: %s}}\n"
	var many strings.Builder
	for i := range 201 {
		fmt.Fprintf(&many, settings, fmt.Sprint("c", i), "a", "x")
	}
	for _, c := range []struct{ text, name, want string }{
		{"", "", "there is no policy"},
		{"", "c", "there is no object"},
		{fmt.Sprintf(settings, "c", "a", "x"), "", "stdin:2: ConfigMap c: this is no Kyverno policy"},
		{"apiVersion: kyverno.io/v1\nkind: ClusterPolicy\nmetadata: {name: p}\nspec:\n  rules: 3", "", "stdin:5: ClusterPolicy p: spec:"},
		{fmt.Sprintf(settings+settings, "c", "a", "x", "c", "a", "z"), "c", "stdin:4: ConfigMap c: it comes twice"},
		{"{apiVersion: kustomize.config.k8s.io/v1beta1, kind: Kustomization, namespace: a}", "c", "import what `kubectl kustomize` prints"},
		{"{apiVersion: kyverno.io/v2, kind: PolicyException, metadata: {name: e}, spec: {novelty: 1}}", "", "PolicyException e: spec.novelty: unknown field"},
		{fmt.Sprintf(settings+settings+settings, "c", "a", "x", "c", "b", "x", "c", "''", "x"), "", "stdin:6: ConfigMap c: metadata.namespace: an estate's objects need one"},
		{many.String(), "c", "stdin:402: ConfigMap c200: a Component takes at most 200"},
	} {
		_, err := importer.FromFiles(read(t, c.text), importer.Options{Name: c.name})
		contains(t, fmt.Sprint(err), c.want)
	}
}
