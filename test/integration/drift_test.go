package integration

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// The slow check's default is ten minutes, so on the shared stack only a watch can repair in time.
func TestDriftIsRepaired(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", resources(configMap("settings", "version: one"), roleBinding("fetcher", "view")))
	name := onboarded(s, "team")
	object, binding := settingsIn(name), scenario.RoleBinding(name, "fetcher")

	for _, c := range []struct {
		title      string
		drift      func()
		ref        scenario.Ref
		path, want string
	}{
		{"an edited value", func() { s.Patch(object, "data: {version: edited}") }, object, versionPath, "one"},
		{"a removed value", func() { s.Patch(object, "data: null") }, object, versionPath, "one"},
		{"a deleted object", func() { s.Delete(object) }, object, versionPath, "one"},
		{"a stripped label", func() { s.SetLabel(object, harness.ComponentLabel, "") }, object, keeperPath, config},
		{"a changed label", func() { s.SetLabel(object, harness.ComponentLabel, "other") }, object, keeperPath, config},
		{"a replacement with no marks", func() { s.Must(s.Admin.Update(s.Context(), object.Object())) }, object, versionPath, "one"},
		{"an edit that wipes managedFields", func() {
			s.Patch(object, "{metadata: {managedFields: [{}]}, data: {version: edited}}")
		}, object, versionPath, "one"},
		{"an added subject", func() {
			s.Patch(binding, "subjects: [{kind: ServiceAccount, name: fetcher, namespace: %s}, {kind: User, name: bob}]", name)
		}, binding, ".subjects[*].name", "fetcher"},
	} {
		c.drift()
		s.Eventually("the repair of "+c.title, func() error { return s.HasField(c.ref, c.path, c.want) })
	}
	s.WaitPhase(name, harness.Active)
}

func TestOtherWritersFieldsSurvive(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	object := settingsIn(onboarded(s, "team"))

	s.Patch(object, "{metadata: {labels: {theirs: a}, annotations: {theirs: b}}, data: {theirs: c}}")
	s.Consistently("no answer to their edit", s.Unchanged(object))
	s.Component("config", settings("two"))

	s.WaitField(object, versionPath, "two")
	s.Must(errors.Join(s.HasField(object, ".metadata.labels.theirs", "a"),
		s.HasField(object, ".metadata.annotations.theirs", "b"), s.HasField(object, ".data.theirs", "c")))
}

func TestAFailedRepairIsNotActive(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	lift := unavailable(s, "configmaps", name)

	s.Delete(settingsIn(name))

	s.WaitPart(name, config, harness.Failed, harness.FaultMessage)
	s.WaitPhase(name, harness.Failed)
	lift()
	s.WaitPhase(name, harness.Active)
	s.Get(settingsIn(name))
}

func TestTheSlowCheckCoversWhatAWatchMissed(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--check-interval=2s"}}})
	config := s.Component("config", settings("one"))
	deleted, edited, healthy := onboarded(s, "deleted"), onboarded(s, "edited"), onboarded(s, "healthy")
	untouched := s.Unchanged(settingsIn(healthy), scenario.Namespace(healthy))
	s.WaitField(scenario.Component(config), ".status.namespaces.active", "3")
	s.Proxy.Forget()
	s.Consistently("no write while all is well", func() error { return none("writes", s.Proxy.Requests(writesOf("", ""))) })
	s.Proxy.MuteWatches(harness.Match{Resource: "configmaps"})

	s.Delete(settingsIn(deleted))
	s.Patch(settingsIn(edited), "data: {version: edited}")

	s.WaitField(settingsIn(deleted), versionPath, "one")
	s.WaitField(settingsIn(edited), versionPath, "one")
	s.Must(untouched())
}
