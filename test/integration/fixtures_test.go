package integration

import (
	"fmt"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// resources is the spec of a Component with these entries. Further fields can go before it.
func resources(entries ...string) string {
	return "\nresources:\n- {" + strings.Join(entries, "}\n- {") + "}\n"
}

// serviceAccount, configMap and roleBinding are entries for resources. Options follow after a comma.
func serviceAccount(name string) string {
	return fmt.Sprintf("manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: %q}}", name)
}

func configMap(name, data string) string {
	return fmt.Sprintf("manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %q}, data: {%s}}", name, data)
}

func roleBinding(name, role string) string {
	return fmt.Sprintf(`manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %[1]q},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[2]q},
  subjects: [{kind: ServiceAccount, name: %[1]q, namespace: '${ns.name}'}]}`, name, role)
}

// settings is the spec of a Component that keeps the ConfigMap "settings" at a version.
func settings(version string) string {
	return resources(configMap("settings", "version: "+version))
}

func settingsIn(namespace string) scenario.Ref { return scenario.ConfigMap(namespace, "settings") }

// onboarded creates a namespace and waits until it is Active.
func onboarded(s *scenario.Scenario, base string, more ...labels.Set) string {
	s.T.Helper()
	return s.WaitPhase(s.Namespace(base, more...), harness.Active).Name
}

func optIn(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "true")
}

func optOut(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "")
}

// writesOf matches nsonboard's writes of a resource in a namespace.
func writesOf(resource, namespace string) harness.Match {
	return harness.Match{Verbs: harness.Writes, Resource: resource, Namespace: namespace}
}

// unavailable answers those writes with 503 until lift is called.
func unavailable(s *scenario.Scenario, resource, namespace string) (lift func()) {
	return s.Inject(harness.Fault{Match: writesOf(resource, namespace), Status: http.StatusServiceUnavailable})
}

// applyStandardWorkload is for private stacks, since these Components select every namespace.
func applyStandardWorkload(s *scenario.Scenario) (components []scenario.Ref) {
	s.T.Helper()
	manifests, err := harness.StandardWorkload()
	s.Must(err)
	s.Must(s.Admin.ApplyYAML(s.Context(), manifests))
	for _, name := range []string{"executor", "buildermgr", "guardrails"} {
		components = append(components, scenario.Component(name))
		s.WaitField(scenario.Component(name), readyStatus, "True")
	}
	return components
}

func standardObjectsIn(namespace string) []scenario.Ref {
	return []scenario.Ref{
		scenario.ServiceAccount(namespace, "fetcher"), scenario.RoleBinding(namespace, "fetcher"),
		scenario.ServiceAccount(namespace, "builder"), scenario.RoleBinding(namespace, "builder"),
		{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: namespace, Name: "deny"},
		{APIVersion: "v1", Kind: "LimitRange", Namespace: namespace, Name: "defaults"},
	}
}

// Paths for Field.
const (
	readyStatus = `.status.conditions[?(@.type=="Ready")].status`
	uidPath     = ".metadata.uid"
	versionPath = ".data.version"
	keeperPath  = `.metadata.labels.nsonboard\.dev/component`
)
