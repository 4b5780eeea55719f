package jobs

import (
	"net/http"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAPartWaitsForItsDependencyAndLeavesBeforeIt(t *testing.T) {
	s := scenario.Shared(t)
	// The dependent's name sorts first, so no order comes about by chance.
	dependent := s.Component("a-app", "dependsOn: ["+s.Name("b-base")+"]"+configMap("app", ""))
	name := s.Namespace("team")
	app, base := scenario.ConfigMap(name, "app"), scenario.ConfigMap(name, "base")
	s.WaitPart(name, dependent, harness.Pending, s.Name("b-base"), "does not exist")

	dependency := s.Component("b-base", configMap("base", "")+"  readyWhen: self.data.filled == 'yes'")
	s.WaitPart(name, dependency, harness.Pending, "ConfigMap "+name+"/base", "self.data.filled == 'yes'")
	s.WaitPart(name, dependent, harness.Pending, dependency, "is Pending")
	s.Must(s.Absent(app))
	equal(s, "redeliveries while waiting", s.Metric("nsonboard_redeliveries_total", map[string]string{"component": dependency}), 0)

	s.Patch(base, "data: {filled: 'yes'}")
	s.WaitPhase(name, harness.Active)
	s.Get(app)

	lift := s.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"delete"}, Namespace: name, Name: "app"}, Status: http.StatusServiceUnavailable})
	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "")
	s.WaitPart(name, dependent, harness.Failed, "ConfigMap "+name+"/app")
	s.WaitPart(name, dependency, harness.Pending, dependent, "removed first")
	s.Consistently("the dependency stays", s.Unchanged(base))
	lift()
	s.WaitPhase(name, "")
	s.Must(s.Absent(app, base))
}

func TestAnObjectThatStopsBeingReadyEndsActive(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("filled", configMap("filled", "")+"  readyWhen: has(self.data.value)")
	name := s.Namespace("team")
	filled := scenario.ConfigMap(name, "filled")
	s.WaitObject(filled)
	s.Patch(filled, "data: {value: x}")
	s.WaitPhase(name, harness.Active)

	s.Patch(filled, "data: null")
	s.WaitPart(name, component, harness.Pending, "has(self.data.value)")
}

func TestACycleIsRefused(t *testing.T) {
	s := scenario.Shared(t)
	after := func(base string) string { return "dependsOn: [" + s.Name(base) + "]" + configMap("x", "") }
	s.Component("a", after("b"))
	s.Component("b", after("c"))
	refused(s, "c", after("a"), "spec.dependsOn", s.Name("c")+" → "+s.Name("a")+" → "+s.Name("b")+" → "+s.Name("c"))
	refused(s, "self", after("self"), "a cycle")
}
