package operate

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestATenantWaitsWithOnlyTheRightToGetTheirNamespace(t *testing.T) {
	s := scenario.Shared(t)
	unserved := s.WaitNamespace(s.Namespace("team"), "a verdict", func(ns *corev1.Namespace) bool { return len(ns.Status.Conditions) > 0 })
	name := unserved.Name
	tenant := s.User("tenant", fmt.Sprintf(`[{apiGroups: [""], resources: [namespaces], resourceNames: [%s], verbs: [get]}]`, name))
	wait := func(args ...string) harness.Result {
		return run(t, harness.Command{Args: append([]string{"status", name, "--wait"}, args...), Env: tenant.Env()})
	}
	exits(t, wait(), 1, "No Component selects this namespace")

	config := s.Component("config", settings("v1")+"  readyWhen: \"'ready' in self.data\"")
	s.WaitPart(name, config, harness.Pending, "WaitingForObject")
	exits(t, wait("--timeout=1ms"), 1, "still under way")

	waiting := &harness.Process{LogFile: t.TempDir() + "/output", Command: harness.Command{
		Path: s.Server.Command.Path, Args: []string{"status", name, "--wait"}, Env: tenant.Env(),
	}}
	s.Must(waiting.Launch())
	t.Cleanup(waiting.Kill)
	s.Eventually("the bar", func() error { return scenario.Contains(waiting.Output(), "0/1 part") })
	s.Patch(settingsIn(name), "data: {ready: 'yes'}")
	s.Eventually("the wait to end", func() error { return scenario.Contains(waiting.Output(), "1/1 part", name+" is Active") })
	exits(t, wait(), 0, "is Active")

	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, config)
	exits(t, wait(), 1, "is paused here")
	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "")

	s.Component("config", "parameters: [{name: size, label: size}]"+settings("v1"))
	s.WaitPhase(name, harness.Failed)
	exits(t, wait(), 1, "the label size is missing")
}
