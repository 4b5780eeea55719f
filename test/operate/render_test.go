package operate

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const sampleNamespaces = "testdata/render/namespaces.yaml"

// render runs with a kubeconfig that does not exist, which it must not need.
func render(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	return run(t, harness.Command{Args: append([]string{"render"}, args...), Stdin: stdin, Env: []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestRender(t *testing.T) {
	t.Parallel()
	golden(t, "render-output/objects", render(t, "", "-f", "testdata/render"))
	golden(t, "render-output/faults", render(t, "", "-f", "testdata/render-faults.yaml"))
	golden(t, "render-output/late-faults", render(t, "", "-f", "testdata/render-late-faults.yaml", "-f", sampleNamespaces))
	exits(t, render(t, "", "-f", harness.Path("docs", "examples", "standard.yaml")), 0, "Checked 3 Components")
	exits(t, render(t, "", "-f", sampleNamespaces), 2, "there is no Component")
	exits(t, render(t, "", "-f", "testdata/render", "--selector", "!example.com/size"), 0, "namespace scratch", "given nothing: shop")
	const picky = "{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c}, spec: {external: true, namespaceSelector: {matchLabels: {typo: x}}}}"
	exits(t, render(t, picky, "-f", "-", "-f", sampleNamespaces), 0, "Selected by no Component, and so given nothing:", "shop")
	exits(t, render(t, "kind: Namespace\nname: caf\xe9\n", "-f", "-"), 2, "stdin:2: this is not UTF-8")
	exits(t, render(t, "{\"apiVersion\": \"v1\",\n\t\"kind\": \"Namespace\",\n\t\"metadata\": {\"name\": \"a\",\n\t\t\"typo\": 1}}", "-f", "-"), 2, "stdin:4:", "metadata.typo")
}

func TestRenderNamesWhatIsWrongWithAFile(t *testing.T) {
	t.Parallel()
	const namespace = "apiVersion: v1\nkind: Namespace\nmetadata:\n  name: a\n"
	for want, text := range map[string]string{
		"line 4 is indented with a tab":           strings.Replace(namespace, "  ", "\t", 1),
		"line 2 has a no-break space":             strings.Replace(namespace, "kind: ", "kind:\u00a0", 1),
		"line 1 is a Markdown fence":              "```yaml\n" + namespace + "```\n",
		`stdin:2: apiVersion "v1" has no kind`:    strings.Replace(namespace, "Namespace", "NameSpace", 1),
		"no line of --- between":                  namespace + "...\n" + namespace,
		"nsonboard.io/v1alpha1 has no kind":       "{apiVersion: nsonboard.io/v1alpha1, kind: Component}",
		"nor Namespace: Component":                "{apiVersion: kustomize.config.k8s.io/v1alpha1, kind: Component, resources: [a.yaml]}",
		"Empty: stdin":                            "# nothing\n",
		"neither Component nor Namespace: Secret": "{apiVersion: v1, kind: Secret}",
	} {
		exits(t, render(t, text, "-f", "-"), 2, want)
	}
}

func TestRenderTakesWhatOnlyAClusterKnowsFromFlags(t *testing.T) {
	t.Parallel()
	const component = `{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c}, spec: {
  hooks: [{name: vault, url: 'https://vault.example.com', secretRef: {name: key}}],
  resources: [manifest: {apiVersion: example.com/v1, kind: Tenant, metadata: {name: '${hooks.vault.role}'}}]}}`
	const crd = "\n---\n{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {group: example.com, scope: Cluster, names: {kind: Tenant}}}"
	args := []string{"-f", "-", "-f", sampleNamespaces, "--hook-output", "vault.role=reader"}

	exits(t, render(t, component, args[:4]...), 2, "--hook-output")
	exits(t, render(t, component, args...), 0, "name: reader\n  namespace: shop\n")
	exits(t, render(t, component+crd, args...), 0, "name: reader\n---")
	exits(t, render(t, component, append(args, "--cluster-scoped", "Tenant.example.com")...), 0, "name: reader\n---")
}

func TestRenderRefusesAPatchThatWouldUndoItself(t *testing.T) {
	t.Parallel()
	const component = `{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c}, spec: {
  resources: [{mode: Patch, when: "!('seen' in ns.labels)", manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {seen: 'yes'}}}}]}}`

	exits(t, render(t, component, "-f", "-", "-f", sampleNamespaces), 2, "stdin:2: Component c: spec.resources: the patch of the Namespace would undo itself")
}

func TestRenderGivesTheSameHoweverAFileIsSaved(t *testing.T) {
	t.Parallel()
	clean := string(must(os.ReadFile("testdata/render/components.yaml"))) + "---\n" + string(must(os.ReadFile(sampleNamespaces)))
	want := render(t, "", "-f", "testdata/render")
	objects := must(harness.ParseYAML(clean))
	list := map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}
	var stream strings.Builder
	for _, object := range objects {
		stream.Write(must(json.MarshalIndent(object, "", "\t")))
	}
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")

	for name, text := range map[string]string{
		"one stream": clean, "CRLF": crlf, "a BOM": "\ufeff" + clean, "no last newline": strings.TrimSpace(clean),
		"UTF-16, as PowerShell writes": must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf)),
		"files with a BOM, joined":     "\ufeff" + strings.ReplaceAll(clean, "\n---\n", "\n---\n\ufeff"),
		"empty documents":              "---\n# nothing\n" + strings.ReplaceAll("\n---\n"+clean, "\n---\n", "\n--- # next\n\n---\n") + "...\n---\n",
		"a List":                       string(must(yaml.Marshal(list))),
		"a JSON List":                  "\ufeff" + string(must(json.Marshal(list))),
		"a JSON stream":                stream.String(),
		"a JSON stream with tabs":      strings.ReplaceAll(stream.String(), "\n}", "\n}\n\t"),
		"the same twice":               clean + "---\n" + clean,
	} {
		if got := render(t, text, "-f", "-"); got != want {
			t.Errorf("%s gives:\n%s%s", name, got.Stdout, got.Stderr)
		}
	}

	folder := t.TempDir()
	if err := os.CopyFS(filepath.Join(folder, "inner"), os.DirFS("testdata/render")); err != nil {
		t.Fatal(err)
	}
	exits(t, render(t, "", "-f", folder), 2, "-R")
	if got := render(t, "", "-R", "-f", folder); got != want {
		t.Errorf("-R gives:\n%s%s", got.Stdout, got.Stderr)
	}
}

func TestRenderGivesWhatTheServerMakes(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("${ns.name} ${ns.uid} ${ns.annotations['nsonboard.dev/requested-by']}"))
	name := s.WaitPhase(s.Namespace("team"), harness.Active).Name

	stored := s.Kubectl("get", "component/"+config, "namespace/"+name, "-o", "yaml", "--show-managed-fields").Stdout
	result := render(t, stored, "-f", "-")

	exits(t, result, 0)
	value, _, err := unstructured.NestedString(must(harness.ParseYAML(result.Stdout))[0].Object, "data", "value")
	s.Must(errors.Join(err, have(s, value, name)))
	exits(t, run(t, harness.Command{Args: []string{"plan", "-f", "-"}, Env: s.Admin.Env(), Stdin: stored}), 0, "(unchanged)", "No object would change")
}

func TestRenderKnowsWhichKindsAreClusterScoped(t *testing.T) {
	s := scenario.Shared(t)
	groups, err := must(discovery.NewDiscoveryClientForConfig(s.Admin.Config)).ServerPreferredResources()
	s.Must(err)
	var resources []string
	namespaced := map[string]bool{}
	for _, group := range groups {
		for _, resource := range group.APIResources {
			if slices.Contains(resource.Verbs, "patch") && !strings.Contains(group.GroupVersion, "example.com") {
				resources = append(resources, fmt.Sprintf("- manifest: {apiVersion: %s, kind: %s, metadata: {name: a}}", group.GroupVersion, resource.Kind))
				namespaced[resource.Kind] = resource.Namespaced
			}
		}
	}
	component := must(harness.NewComponent("all", "resources:\n"+lines(resources...)))

	result := render(t, string(must(json.Marshal(component))), "-f", "-", "-f", sampleNamespaces, "-o", "json")

	exits(t, result, 0, "ClusterRole")
	var list unstructured.UnstructuredList
	s.Must(list.UnmarshalJSON([]byte(result.Stdout)))
	for _, object := range list.Items {
		if (object.GetNamespace() != "") != namespaced[object.GetKind()] {
			t.Errorf("%s is rendered in namespace %q", object.GetKind(), object.GetNamespace())
		}
	}
}
