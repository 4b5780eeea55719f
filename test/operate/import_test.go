package operate

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/estate"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// importFiles runs with a kubeconfig that does not exist, which it must not need.
func importFiles(t *testing.T, stdin string, args ...string) harness.Result {
	t.Helper()
	return run(t, harness.Command{Args: append([]string{"import"}, args...), Stdin: stdin, Env: []string{"KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}})
}

func TestImport(t *testing.T) {
	t.Parallel()
	result := importFiles(t, "", "-f", "testdata/import/policies.yaml")
	golden(t, "import/policies", result)
	exits(t, render(t, result.Stdout, "-f", "-"), 0, "Checked 3 Components")

	exits(t, importFiles(t, ""), 2, "say what to import")
	exits(t, importFiles(t, "a: b\n\tc: d\n", "-f", "-"), 2, "stdin:2: invalid YAML")
	exits(t, importFiles(t, "", "-f", sampleNamespaces), 2, sampleNamespaces+":", "--name NAME")
	exits(t, importFiles(t, "", "-f", sampleNamespaces, "--name", "Bad_Name"), 2, "--name: ")
	exits(t, importFiles(t, "", "--from-namespaces", "a b"), 2, "--from-namespaces: ")
	exits(t, importFiles(t, "", "-f", "-", "--from-namespace", "shop"), 2, "from-namespace")
}

func TestTheImportInTheDocsIsReal(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(harness.Path("docs", "migration.md")))), 3)
	exits(t, importFiles(t, blocks[1][1], "-f", "-"), 0, blocks[2][1])
	component := "{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: c}, spec: " + string(must(yaml.YAMLToJSON([]byte(blocks[0][1])))) + "}"
	exits(t, render(t, component+"\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {nsonboard.dev/enabled: 'true'}}}", "-f", "-"), 0, `pods: "75"`)
}

func TestImportFromNamespace(t *testing.T) {
	s := scenario.Shared(t)
	model := s.PlainNamespace("model")
	s.WaitObject(scenario.ServiceAccount(model, "default"))
	s.Kubectl("apply", "-n", model, "-f", "testdata/import/live.yaml")
	service := scenario.Ref{APIVersion: "v1", Kind: "Service", Namespace: model, Name: "api"}
	uid := s.Field(service, ".metadata.uid")
	s.Kubectl("create", "rolebinding", model+"-ci", "-n", model, "--clusterrole=view", "--serviceaccount="+model+":ci")
	// The harness runs few of Kubernetes' controllers, so their work is done here.
	s.Kubectl("create", "configmap", "kube-root-ca.crt", "-n", model)
	s.Kubectl("create", "configmap", "by-controller", "-n", model, "--from-literal=a=b", "--field-manager=kube-controller-manager")
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: %s, ownerReferences: [{apiVersion: v1, kind: Service, name: api, uid: %s}]}}", model, uid)

	result := nsonboard(s, "import", "--from-namespace", model, "--name", "tenant")
	golden(t, "import/live", result)

	// What is imported is taken over in place, and is given to another namespace.
	_, spec, _ := strings.Cut(result.Stdout, "\nspec:\n")
	component, other := s.Component("tenant", spec), s.Namespace("other")
	setEnabled(s, "true", model)
	waitAll(s, []string{model, other}, component, harness.Active)
	s.Must(s.HasField(service, ".metadata.uid", uid))
	s.Must(s.HasField(scenario.RoleBinding(other, other+"-ci"), ".subjects[0].namespace", other))
	s.Must(s.HasField(scenario.ConfigMap(other, "scripts"), ".data.run", "echo ${HOME}"))
	s.Must(s.HasField(scenario.Secret(other, "db"), ".data.password", "aHVudGVyMg=="))

	exits(t, nsonboard(s, "import", "--from-namespace", "nowhere"), 2, `"nowhere" not found`)
}

func TestImportFromNamespaceNamesWhatItMayNotList(t *testing.T) {
	s := scenario.Shared(t)
	model := s.PlainNamespace("model")
	s.Kubectl("create", "configmap", "settings", "-n", model)
	reader := s.User("reader", "[{apiGroups: [''], resources: [configmaps], verbs: [list]}]")
	result := run(t, harness.Command{Args: []string{"import", "--from-namespace", model}, Env: reader.Env()})
	exits(t, result, 1, "name: settings", "for lack of the right to list them: ResourceQuota")
}

func TestAnImportedEstateChangesNothing(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true})
	s.Apply("%s", estate.Seeded(1, 30, true))
	stored := func() string {
		return s.Kubectl("get", "quota,limitranges,networkpolicies,rolebindings", "-A", "--field-selector=metadata.namespace!=new", "-o",
			`jsonpath={range .items[*]}{.metadata.uid} {.spec} {.roleRef} {.subjects}{"\n"}{end}`).Stdout
	}
	before := stored()
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: other, labels: {nsonboard.dev/enabled: 'true'}}}")

	result := nsonboard(s, "import", "--from-namespaces", estate.Label)
	exits(t, result, 1, "name: estate-limits", "in 30 namespaces", "not imported: few namespaces have its like")
	s.Apply("%s", result.Stdout)
	s.Kubectl("label", "namespaces", "-l", estate.Label, "nsonboard.dev/enabled=true")
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: new, labels: {nsonboard.dev/enabled: 'true', %s: x}}}", estate.Label)
	s.Kubectl("wait", "--for=condition=Onboarded", "namespaces", "-l", estate.Label, "--timeout=1m")

	if after := stored(); after != before {
		t.Errorf("the objects were\n%s\nand are\n%s", before, after)
	}
	exits(t, nsonboard(s, "audit", "-l", estate.Label, "--unmanaged", "resourcequotas,limitranges,networkpolicies,rolebindings"), 0)
	if got := s.Kubectl("get", "quota,rolebindings", "-n", "new", "-o", "name").Stdout; got != "resourcequota/small\nrolebinding.rbac.authorization.k8s.io/auditors\n" {
		t.Errorf("a new namespace gets:\n%s", got)
	}
	exits(t, nsonboard(s, "import", "--from-namespaces", "nobody"), 2, "matches no namespace")
}

func TestImportFromTwoNamespacesTakesBoth(t *testing.T) {
	s := scenario.Shared(t)
	one, two := s.PlainNamespace("one"), s.PlainNamespace("two")
	s.WaitObject(scenario.ServiceAccount(two, "default")) // which is nothing to import, and does not count
	s.Kubectl("create", "quota", "quota", "-n", one, "--hard=pods=11")
	s.Kubectl("create", "quota", "quota", "-n", two, "--hard=pods=22")
	exits(t, nsonboard(s, "import", "--from-namespace", one, "--from-namespace", two), 0, `pods: "11"`, `pods: "22"`, "2 of 2 objects in 2 namespaces")
}
