package integration

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestSelectorReplacesTheLabel(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Selector: labels.Set{"example.com/tier": "tenant"}}})
	s.Component("config", settings("one"))
	usual := s.PlainNamespace("usual")
	optIn(s, usual)

	name := onboarded(s, "team")

	s.Must(equal("requester", stampOf(s.GetNamespace(name)).by, "admin"))
	s.Consistently("the usual label to mean nothing", func() error { return errors.Join(unmarked(s, usual), s.Absent(settingsIn(usual))) })
	s.SetLabel(scenario.Namespace(name), "example.com/tier", "other")
	s.WaitPhase(name, "")
	s.Must(errors.Join(unmarked(s, name), s.Absent(settingsIn(name))))
}
