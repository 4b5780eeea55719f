package operate

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kstatus "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestKstatusReadsAComponent(t *testing.T) {
	s := scenario.Shared(t)
	is := func(object *unstructured.Unstructured, want kstatus.Status, texts ...string) error {
		result, err := kstatus.Compute(object)
		if err != nil {
			return err
		}
		return scenario.Contains(string(result.Status)+": "+result.Message, append(texts, string(want))...)
	}
	becomes := func(component string, want kstatus.Status, texts ...string) {
		t.Helper()
		s.Eventually("kstatus", func() error { return is(s.Get(scenario.Component(component)), want, texts...) })
	}
	names := teams(s, 3)

	release := holdWrites(s, names[2])
	created := s.NewComponent("config", settings("v1"))
	config := s.Create(created)
	s.Must(is(created, kstatus.InProgressStatus))
	becomes(config, kstatus.InProgressStatus, "Waiting for 1 namespace")
	release()
	becomes(config, kstatus.CurrentStatus)
	s.Must(have(s, "v1", names...))

	lift := refuseWrites(s, s.Name("unlucky"))
	s.Namespace("unlucky")
	s.WaitField(scenario.Component(config), ".status.namespaces.failed", "1")
	s.Must(is(s.Get(scenario.Component(config)), kstatus.CurrentStatus))
	lift()

	lift = refuseWrites(s, names[0])
	s.Patch(scenario.Component(config), "spec: {%s, rollout: {waves: [{size: 1}], pause: 1h}}", "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]")
	becomes(config, kstatus.FailedStatus, "Halted")
	lift()
	becomes(config, kstatus.InProgressStatus, "Pausing")

	becomes(s.Component("unknown", "resources: [manifest: {apiVersion: example.com/v1, kind: Nothing, metadata: {name: a}}]"), kstatus.FailedStatus, "Nothing")
	becomes(s.Component("invalid", "resources: [manifest: {apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: x}]}}]"), kstatus.FailedStatus, "every namespace")
}

func TestAComponentThatWorksInNoNamespaceIsStalled(t *testing.T) {
	s := scenario.Shared(t)
	_, names := fleet(s, 2)
	for _, name := range names {
		s.Kubectl("create", "configmap", "-n", name, "theirs")
	}
	for base, spec := range map[string]string{
		"foreign":   "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: theirs}}]",
		"rival":     settings("v2"),
		"parameter": "parameters: [{name: a, label: a}]\nresources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]",
	} {
		component := s.Component(base, spec)
		s.Eventually(base+" to stall, and never to be current", func() error {
			result, err := kstatus.Compute(s.Get(scenario.Component(component)))
			s.Must(err)
			if result.Status == kstatus.CurrentStatus {
				t.Fatalf("%s is current", base)
			}
			return scenario.Contains(string(result.Status)+result.Message, "Failed", "every namespace")
		})
	}
}
