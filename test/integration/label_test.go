package integration

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheLabelIsReadInAnyLetterCase(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := onboarded(s, "team", labels.Set{harness.EnabledLabel: "TRUE"})

	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "False")

	s.WaitPhase(name, "")
	s.Must(s.Absent(settingsIn(name)))
}

func TestAnInvalidLabelValueWarnsAndChangesNothing(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	in, out := onboarded(s, "in"), s.PlainNamespace("out")
	untouched := s.Unchanged(settingsIn(in))

	for _, name := range []string{in, out} {
		result := s.Kubectl("label", "--overwrite", "namespace", name, harness.EnabledLabel+"=yes")
		s.Must(scenario.Contains(result.Stderr, "Warning", harness.EnabledLabel, "yes", "true"))
	}

	s.Consistently("both to stay as they were", func() error {
		return errors.Join(
			untouched(), equal("phase", s.GetNamespace(in).Labels[harness.PhaseLabel], harness.Active),
			unmarked(s, out), s.Absent(settingsIn(out)))
	})
}

func TestAForgedPhaseProvesNothing(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("fetcher")))
	unavailable(s, "serviceaccounts", s.Name("team"))
	namespace := s.NewNamespace("team", labels.Set{harness.PhaseLabel: harness.Active})

	name := s.Create(namespace)

	s.Must(equal("phase at creation", namespace.Labels[harness.PhaseLabel], harness.Pending))
	s.WaitPart(name, access, harness.Failed)
	// The status subresource changes labels unseen by the webhook.
	s.Kubectl("patch", "namespace", name, "--subresource=status", "--type=merge", "-p", `{"metadata":{"labels":{"nsonboard.dev/phase":"Active"}}}`)
	s.WaitPhase(name, harness.Failed)
}

func TestAForgedPhaseOptsNothingIn(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))

	name := s.Namespace("team", labels.Set{harness.EnabledLabel: "yes", harness.PhaseLabel: harness.Active})

	s.Consistently("no onboarding", func() error { return errors.Join(unmarked(s, name), s.Absent(settingsIn(name))) })
}
