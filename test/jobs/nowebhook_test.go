package jobs

import (
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestThePoliciesHoldWithNoWebhook(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, Server: harness.ServerOptions{NoWebhook: true}})
	alice := s.User("alice", `[{apiGroups: [""], resources: [configmaps], verbs: [delete]}, `+writeNamespaces+"]")
	component := s.Component("guard", `holdPods: true
parameters: [{name: team, label: team, default: none, restricted: true}]
resources: [{protect: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}}]`)
	name := active(s, "team")

	waitRefused(s, func() error {
		return alice.Delete(s.Context(), scenario.ConfigMap(name, "settings").Object(), client.DryRunAll)
	}, "is protected by Component "+component)
	waitRestricted(s, alice, "team")
	waitRefused(s, func() error {
		return mark(s, alice, name, "annotations", harness.PausedAnnotation, "*", client.DryRunAll)
	}, "only someone who may update Components")

	created := s.NewNamespace("alice")
	s.Must(alice.Create(s.Context(), created))
	if gate := created.Labels["nsonboard.dev/gate"]; gate != "" {
		t.Errorf("the gate is %s, and no webhook serves it", gate)
	}
	s.WaitPhase(created.Name, harness.Active)
	registered := s.Kubectl("get", "-o=name", "mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies").Stdout
	if strings.Contains(registered, "webhook") || strings.Contains(registered, "pods") {
		t.Errorf("what needs a webhook is registered:\n%s", registered)
	}
}
