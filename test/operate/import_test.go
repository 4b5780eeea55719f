package operate

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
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
	exits(t, importFiles(t, "", "-f", "-", "--from-namespace", "shop"), 2, "from-namespace")
}

func TestTheImportInTheDocsIsReal(t *testing.T) {
	t.Parallel()
	blocks := regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile(harness.Path("docs", "migration.md")))), 2)
	exits(t, importFiles(t, blocks[0][1], "-f", "-"), 0, blocks[1][1])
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
