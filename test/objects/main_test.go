// Package objects tests, from outside, that objects match their manifests, and that what someone needs is never deleted.
package objects

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

// resources is the spec of a Component with these entries, each without its braces.
func resources(entries ...string) string {
	return "\nresources:\n- {" + strings.Join(entries, "}\n- {") + "}\n"
}

var apiVersions = map[string]string{
	"Deployment": "apps/v1", "DaemonSet": "apps/v1", "StatefulSet": "apps/v1", "CronJob": "batch/v1", "Job": "batch/v1", "NetworkPolicy": "networking.k8s.io/v1",
	"Role": "rbac.authorization.k8s.io/v1", "RoleBinding": "rbac.authorization.k8s.io/v1", "ClusterRole": "rbac.authorization.k8s.io/v1",
	"CustomResourceDefinition": "apiextensions.k8s.io/v1", "PodDisruptionBudget": "policy/v1", "HorizontalPodAutoscaler": "autoscaling/v2",
}

func ref(kind, namespace, name string) scenario.Ref {
	return scenario.Ref{APIVersion: cmp.Or(apiVersions[kind], "v1"), Kind: kind, Namespace: namespace, Name: name}
}

// object is the YAML of a built-in kind's object. The body is its fields besides the metadata, without braces.
func object(kind, name, body string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %q}, %s}", ref(kind, "", "").APIVersion, kind, name, body)
}

func manifest(kind, name, body string) string { return "manifest: " + object(kind, name, body) }

// kubectl makes an object as a person would.
func kubectl(s *scenario.Scenario, verb, namespace, text string) {
	s.T.Helper()
	path := filepath.Join(s.T.TempDir(), "object.yaml")
	s.Must(os.WriteFile(path, []byte("---\n"+text), 0o600))
	s.Kubectl(append(strings.Fields(verb), "-n", namespace, "-f", path)...)
}

func active(s *scenario.Scenario, base string) string {
	s.T.Helper()
	return s.WaitPhase(s.Namespace(base), harness.Active).Name
}

// edit changes the Component "config", and waits until the namespace is Active on the new revision.
func edit(s *scenario.Scenario, spec, namespace string) {
	s.T.Helper()
	component := s.Component("config", spec)
	revision := s.Field(scenario.Component(component), ".status.revision")
	s.WaitNamespace(namespace, "the edit", func(ns *corev1.Namespace) bool {
		return harness.PartOf(ns, component).State == harness.Active && strings.Contains(ns.Annotations[harness.Prefix+"parts"], component+"="+revision)
	})
}

func optIn(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "true")
	s.WaitPhase(namespace, harness.Active)
}

func optOut(s *scenario.Scenario, namespace string) {
	s.T.Helper()
	s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "")
	s.WaitPhase(namespace, "")
}

// run runs a command of nsonboard's on the Component that s.Component(base, spec) would apply. Any exit code is a result.
func run(s *scenario.Scenario, base, spec string, args ...string) harness.Result {
	s.T.Helper()
	component, err := s.NewComponent(base, spec).MarshalJSON()
	s.Must(err)
	binary, err := harness.Binary()
	s.Must(err)
	result, err := harness.Command{
		Path: binary, Args: append(args, "-f", "-"), Stdin: string(component), Env: append(s.Admin.Env(), "GORACE=atexit_sleep_ms=0 halt_on_error=1"),
	}.Run(s.Context())
	if result.ExitCode < 0 {
		s.T.Fatal(err)
	}
	return result
}

const (
	uidPath = ".metadata.uid"
	podsOf  = "selector: {matchLabels: {app: a}}, template: {metadata: {labels: {app: a}}, spec: {containers: [%s]}}"
)
