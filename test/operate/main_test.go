// Package operate tests, from outside, the commands, staged rollouts and the removal guard.
package operate

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

// settings is a spec whose one resource is a ConfigMap with a value. Options of that resource can follow.
func settings(value string) string {
	return fmt.Sprintf("\nresources:\n- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: %q}}\n", value)
}

func settingsIn(namespace string) scenario.Ref { return scenario.ConfigMap(namespace, "settings") }

// teams creates namespaces whose names are in order.
func teams(s *scenario.Scenario, count int) (names []string) {
	s.T.Helper()
	for i := range count {
		names = append(names, s.Namespace(fmt.Sprintf("team-%02d", i)))
	}
	return names
}

// waitAll waits until each namespace shows the Component's part in the state, with the texts.
func waitAll(s *scenario.Scenario, namespaces []string, component, state string, texts ...string) {
	s.T.Helper()
	for _, name := range namespaces {
		s.WaitPart(name, component, state, texts...)
	}
}

// fleet makes the Component config with the value v1, and namespaces in which it is Active.
func fleet(s *scenario.Scenario, count int) (config string, names []string) {
	s.T.Helper()
	config, names = s.Component("config", settings("v1")), teams(s, count)
	waitAll(s, names, config, harness.Active)
	s.WaitField(scenario.Component(config), ".status.namespaces.active", fmt.Sprint(count))
	return config, names
}

// have returns an error unless each namespace's settings have the value.
func have(s *scenario.Scenario, value string, namespaces ...string) (err error) {
	for _, name := range namespaces {
		err = errors.Join(err, s.HasField(settingsIn(name), ".data.value", value))
	}
	return err
}

func waitValue(s *scenario.Scenario, value string, namespaces ...string) {
	s.T.Helper()
	s.Eventually("the value "+value, func() error { return have(s, value, namespaces...) })
}

func waitEmptied(s *scenario.Scenario, namespaces ...string) {
	s.T.Helper()
	for _, name := range namespaces {
		s.WaitGone(settingsIn(name))
	}
}

// waitCondition waits until a Component's condition has each text in its reason or message.
func waitCondition(s *scenario.Scenario, component, condition string, texts ...string) {
	s.T.Helper()
	s.Eventually("the condition "+condition, func() error {
		return scenario.Contains(s.Field(scenario.Component(component), `.status.conditions[?(@.type=="`+condition+`")]['reason','message']`), texts...)
	})
}

func setEnabled(s *scenario.Scenario, value string, namespaces ...string) {
	s.T.Helper()
	for _, name := range namespaces {
		s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, value)
	}
}

// refuseWrites has the API server refuse nsonboard's writes of ConfigMaps in a namespace.
func refuseWrites(s *scenario.Scenario, namespace string) (lift func()) {
	return s.Inject(harness.Fault{Match: writesIn(namespace), Status: 403})
}

// holdWrites keeps those writes waiting.
func holdWrites(s *scenario.Scenario, namespace string) (lift func()) {
	return s.Inject(harness.Fault{Match: writesIn(namespace), Hang: true})
}

func writesIn(namespace string) harness.Match {
	return harness.Match{Verbs: harness.Writes, Resource: "configmaps", Namespace: namespace}
}

// lines joins the lines of a spec.
func lines(all ...string) string { return strings.Join(all, "\n") + "\n" }
