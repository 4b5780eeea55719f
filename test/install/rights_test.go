package install

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const serverAccount = "system:serviceaccount:nsonboard:nsonboard"

// applyRights installs the chart's CRD and RBAC objects, hooks included.
func applyRights(s *scenario.Scenario, values string) {
	s.T.Helper()
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: nsonboard}}")
	for _, object := range render(s.T, values).only("CustomResourceDefinition", "ClusterRole", "ClusterRoleBinding", "Role", "RoleBinding") {
		s.Must(s.Admin.ApplyObject(s.Context(), object))
	}
	s.WaitCRDs()
}

func TestServerWorksWithTheChartsRights(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	applyRights(s, "")
	account, err := s.ControlPlane.User(serverAccount)
	s.Must(err)
	serve(s, harness.ServerOptions{As: account, NoInstall: true, Args: []string{"--leader-elect", "--sweep-interval=1s"}})
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: platform}}")

	s.Run("the default kinds", defaultKinds)
	s.Run("missing rules pasted into a value", func(s *scenario.Scenario) {
		pastingMends(s, "kind", "{apiVersion: v1, kind: PodTemplate, metadata: {name: a}, template: {spec: {containers: [{name: a, image: a}]}}}",
			func(rules string) { applyRights(s, "rbac: {extraRules: "+rules+"}") })
	})
	s.Run("missing rules pasted into an aggregated role", func(s *scenario.Scenario) {
		pastingMends(s, "role", `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: admin},
			roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: admin}}`,
			func(rules string) {
				s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, rules: %s,
					metadata: {name: more, labels: {nsonboard.dev/aggregate-to-nsonboard: "true"}}}`, rules)
			})
	})
	s.Run("the rules of a kind and of a patch together", func(s *scenario.Scenario) {
		s.Namespace("both")
		component := scenario.Component(s.Component("both", `resources:
- manifest: {apiVersion: v1, kind: Endpoints, metadata: {name: a}}
- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {a: b}}}}`))
		s.WaitField(component, ".status.missingRules[*].resources[*]", "endpoints namespaces")
		s.Delete(component)
		s.WaitGone(component)
	})
	s.Run("a named copy source", copySource)
	s.Run("lookups, and copy sources by selector", lookupsAndSelectedCopies)
	s.Run("a tenant who may explain", tenantExplains)
	s.Run("a named ServiceAccount", impersonation)
	s.Run("a named hook key", hookKey)
}

func tenantExplains(s *scenario.Scenario) {
	applyRights(s, "rbac: {explainGroups: [tenants]}")
	tenant, err := s.ControlPlane.User("tenant", "tenants")
	s.Must(err)
	s.Component("wishes", `parameters: [{name: size, label: size, description: How much it may run.}]
lookups: [{name: wishes, ref: {apiVersion: v1, kind: ConfigMap, namespace: '${ns.name}', name: wishes}}]
namespaceSelector: {matchLabels: {wishes: 'yes'}}
resources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}]`)
	s.Eventually("the explanation", func() error {
		result, err := tenant.Nsonboard(s.Context(), "explain")
		return errors.Join(err, scenario.Contains(result.Stdout, "How much it may run.", "ConfigMap wishes"))
	})
	_, err = tenant.Kubectl(s.Context(), "get", "components")
	s.Refused(err, "forbidden")
}

func defaultKinds(s *scenario.Scenario) {
	namespace := s.Namespace("defaults")
	component := s.Component("defaults", `resources:
- manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: a}}
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
- manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: a}}
- manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: a}}
- manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: a}}
- forEach: "['view', 'edit']"
  manifest:
    apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: '${item}'}
    roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: '${item}'}`)
	s.WaitPhase(namespace, harness.Active)
	s.Delete(scenario.RoleBinding(namespace, "edit"))
	s.WaitObject(scenario.RoleBinding(namespace, "edit"))
	s.Delete(scenario.Component(component))
	s.WaitGone(scenario.Component(component), scenario.RoleBinding(namespace, "edit"))
	if refusals := s.Logs("forbidden"); len(refusals) > 0 {
		s.T.Errorf("the server was refused: %v", refusals)
	}
}

// pastingMends wants the Component to lack a right, and the rules in its status to be enough.
func pastingMends(s *scenario.Scenario, name, manifest string, grant func(rules string)) {
	namespace := s.Namespace(name)
	component := s.Component(name, "resources: [manifest: "+manifest+"]")
	grant(missingRules(s, component))
	s.WaitPart(namespace, component, harness.Active)
	s.WaitField(scenario.Component(component), ".status.missingRules", "")
	s.Delete(scenario.Component(component))
	s.WaitGone(scenario.Component(component))
}

func missingRules(s *scenario.Scenario, component string) (text string) {
	s.T.Helper()
	s.Eventually("missing rules", func() error {
		rules, found, err := unstructured.NestedSlice(s.Get(scenario.Component(component)).Object, "status", "missingRules")
		if !found {
			return errors.Join(errors.New("there are none"), err)
		}
		encoded, err := json.Marshal(rules)
		text = string(encoded)
		return err
	})
	return text
}

// copySource follows the install page: no right on Secrets is needed cluster-wide, and no role but that for Secrets.
func copySource(s *scenario.Scenario) {
	values := recipe(s.T, "rbac:\n  bindableClusterRoles")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: registry, namespace: platform}, data: {.dockerconfigjson: e30=, key: b25l}}")
	applyRights(s, values)
	_, err := applyHook(s, values)
	s.Must(err)
	s.Must(s.Admin.ApplyYAML(s.Context(), read(s.T, "docs", "examples", "pull-secrets.yaml")))
	namespace := s.Namespace("copy")
	copied := scenario.Secret(namespace, "registry")
	s.WaitField(copied, ".data.key", "b25l")
	s.Patch(scenario.Secret("platform", "registry"), "data: {key: dHdv}")
	s.WaitField(copied, ".data.key", "dHdv")
	s.WaitPart(namespace, "pull-secrets", harness.Active)
	s.Refused(kubectlAs(s, s.Admin, "get pods -n %s --as %s", namespace, serverAccount), "Forbidden")

	for _, scope := range []string{"--namespace=platform", "--all-namespaces"} {
		_, err := s.Admin.Kubectl(s.Context(), "get", "secrets", scope, "--as", serverAccount)
		s.Refused(err, "Forbidden")
	}
}

func lookupsAndSelectedCopies(s *scenario.Scenario) {
	s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: shared}}")
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: ca, namespace: shared, labels: {share: all}}}")
	s.Apply("{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: fast}, provisioner: example.com/fast}")
	s.Apply("{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: platform}, spec: {clusterIP: None}}", s.Name("lookup"))
	applyRights(s, recipe(s.T, "rbac:\n  lookups"))
	namespace := s.Namespace("lookup")
	component := s.Component("lookup", `dependsOn: [secret-access]
watchScope: Namespace
lookups:
- {name: class, ref: {apiVersion: storage.k8s.io/v1, kind: StorageClass, name: fast}}
- {name: service, optional: true, ref: {apiVersion: v1, kind: Service, namespace: platform, name: '${ns.name}'}}
resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: found}, data: {both: "${lookups.class.provisioner} ${lookups.?service.spec.clusterIP.orValue('')}"}}
- copy: {kind: Secret, namespace: shared, selector: {matchLabels: {share: all}}}`)
	s.WaitPart(namespace, component, harness.Active)
	s.Must(s.HasField(scenario.ConfigMap(namespace, "found"), ".data.both", "example.com/fast None"))
	s.Get(scenario.Secret(namespace, "ca"))
	s.Refused(kubectlAs(s, s.Admin, "get storageclasses --as %s", serverAccount), "Forbidden")
	s.Refused(kubectlAs(s, s.Admin, "get services -n default --as %s", serverAccount), "Forbidden")
}

func impersonation(s *scenario.Scenario) {
	s.Grant("system:serviceaccount:platform:writer", `[{apiGroups: [""], resources: [services], verbs: [get, list, watch, create, patch, delete]}]`)
	namespace := s.Namespace("impersonation")
	component := s.Component("service", `serviceAccountRef: {namespace: platform, name: writer}
resources: [manifest: {apiVersion: v1, kind: Service, metadata: {name: a}, spec: {clusterIP: None}}]`)
	s.Must(scenario.Contains(missingRules(s, component), "impersonate", "writer"))
	applyRights(s, "rbac: {impersonate: [{namespace: platform, name: writer}]}")
	s.WaitPart(namespace, component, harness.Active)

	_, err := s.Admin.Kubectl(s.Context(), "auth", "can-i", "impersonate", "serviceaccounts/default", "-n", "platform", "--as", serverAccount)
	s.Refused(err, "no")
}

func hookKey(s *scenario.Scenario) {
	receiver := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer receiver.Close()
	ca, err := cert.EncodeCertificates(receiver.Certificate())
	s.Must(err)
	s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: hook-key, namespace: nsonboard}, stringData: {key: whsec_%s}}",
		base64.StdEncoding.EncodeToString(make([]byte, 32)))
	namespace := s.Namespace("hook")
	component := s.Component("hook", fmt.Sprintf("hooks: [{name: a, url: %q, caBundle: %q, secretRef: {name: hook-key}}]", receiver.URL, ca))
	s.Must(scenario.Contains(missingRules(s, component), "secrets", "hook-key"))
	applyRights(s, "rbac: {hookSecrets: [hook-key]}")
	s.WaitPart(namespace, component, harness.Active)
}
