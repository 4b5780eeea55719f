package integration

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// departures are the ways in which a Component stops serving a namespace.
var departures = map[string]func(s *scenario.Scenario, namespace, component string){
	"the label is removed": func(s *scenario.Scenario, namespace, _ string) { optOut(s, namespace) },
	"the label is false": func(s *scenario.Scenario, namespace, _ string) {
		s.SetLabel(scenario.Namespace(namespace), harness.EnabledLabel, "false")
	},
	"the selector is narrowed": func(s *scenario.Scenario, _, component string) {
		s.Patch(scenario.Component(component), "spec: {namespaceSelector: {matchLabels: {tier: gold}}}")
	},
	"the Component is deleted": func(s *scenario.Scenario, _, component string) { s.Delete(scenario.Component(component)) },
}

func TestObjectsAreDeletedWhen(t *testing.T) {
	for title, depart := range departures {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			config := s.Component("config", settings("one"))
			name := onboarded(s, "team")

			depart(s, name, config)

			s.WaitPart(name, config, "")
			s.Must(s.Absent(settingsIn(name)))
			waitDrained(s, name)
		})
	}
}

func TestOrphanLeavesObjectsWhen(t *testing.T) {
	for title, depart := range departures {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			config := s.Component("config", "removalPolicy: Orphan"+settings("one"))
			name := onboarded(s, "team")
			uid := s.Field(settingsIn(name), uidPath)

			depart(s, name, config)

			s.WaitPart(name, config, "")
			s.Must(errors.Join(s.HasField(settingsIn(name), uidPath, uid), s.HasField(settingsIn(name), versionPath, "one")))
			s.Patch(settingsIn(name), "data: {version: theirs}")
			s.Consistently("no more repair", s.Unchanged(settingsIn(name)))
		})
	}
}

func TestANamespaceComesBackToItsOrphans(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", "removalPolicy: Orphan"+settings("one"))
	name := onboarded(s, "team")
	uid := s.Field(settingsIn(name), uidPath)
	optOut(s, name)
	s.WaitPhase(name, "")

	optIn(s, name)

	s.WaitPhase(name, harness.Active)
	s.Must(s.HasField(settingsIn(name), uidPath, uid))
}

func TestOffboardingIsRemovingUntilItIsDoneAndLeavesNoMark(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := onboarded(s, "team")
	s.SetAnnotation(scenario.Namespace(name), harness.PausedAnnotation, "some-other-component")
	lift := unavailable(s, "configmaps", name)

	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "false")

	s.WaitPart(name, config, harness.Failed, "settings", harness.FaultMessage)
	removing := s.GetNamespace(name)
	s.Must(equal("phase", removing.Labels[harness.PhaseLabel], harness.Removing))
	s.Must(equal("Onboarded", harness.Condition(removing, harness.OnboardedCondition).Status, corev1.ConditionFalse))
	lift()
	done := s.WaitPhase(name, "")
	s.Must(errors.Join(unmarked(s, name), s.Absent(settingsIn(name)), equal("the user's label", done.Labels[harness.EnabledLabel], "false")))
}

func TestFlippingTheLabelEndsInItsLastState(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	in, out := s.Namespace("in"), s.Namespace("out")

	for range 15 {
		for _, name := range []string{in, out} {
			optOut(s, name)
			optIn(s, name)
		}
	}
	optOut(s, out)

	settled := func() error {
		return errors.Join(s.HasField(settingsIn(in), versionPath, "one"), equal("phase", s.GetNamespace(in).Labels[harness.PhaseLabel], harness.Active),
			s.Absent(settingsIn(out)), unmarked(s, out))
	}
	waitDrained(s, in)
	waitDrained(s, out)
	s.Eventually("the last state", settled)
	s.Consistently("the last state", settled)
}

// With no stamp and no status yet, a namespace that opts out bears no trace of nsonboard.
func TestAWriteThatLandsAfterTheLabelHasComeAndGoneIsUndone(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, Server: harness.ServerOptions{NoWebhook: true}})
	s.Component("config", settings("one"))
	name := s.Name("team")
	write := harness.Match{Verbs: harness.Writes, Resource: "configmaps", Namespace: name}
	lift := s.Proxy.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Namespace: name}, Hang: true})
	s.Namespace("team")
	s.Eventually("the write to begin", func() error { return equal("writes", len(s.Proxy.InFlight(write)), 1) })

	for _, value := range []string{"false", "true", "false"} {
		s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, value)
	}
	onboarded(s, "later") // so the watch has brought all three
	lift()

	s.Eventually("the write to land", func() error { return none("writes", s.Proxy.InFlight(write)) })
	s.WaitGone(settingsIn(name))
}
