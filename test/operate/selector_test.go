package operate

import (
	"errors"
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	twoCanaries = "rollout: {waves: [{size: 1}, {size: 1}]}\n"
	// pilotsOnly has operators and values that must survive being stored as text.
	pilotsOnly = "namespaceSelector: {matchExpressions: [{key: in, operator: In, values: ['', pilot]}, {key: example.com/off, operator: DoesNotExist}]}\n"
)

// pilot makes the Component config, which serves the first two of the namespaces.
func pilot(s *scenario.Scenario, count int) (config string, pilots, others []string) {
	s.T.Helper()
	names := teams(s, count)
	s.SetLabel(scenario.Namespace(names[0]), "in", "pilot")
	s.SetLabel(scenario.Namespace(names[1]), "in", "pilot")
	for _, name := range names {
		s.WaitPhase(name, harness.Pending)
	}
	config = s.Component("config", settings("v1")+twoCanaries+pilotsOnly)
	waitCondition(s, config, "RolledOut", "Complete")
	waitValue(s, "v1", names[:2]...)
	return config, names[:2], names[2:]
}

func keepOut(s *scenario.Scenario, namespaces ...string) {
	s.T.Helper()
	s.Consistently("those not reached to have nothing", func() (err error) {
		for _, name := range namespaces {
			err = errors.Join(err, s.Absent(settingsIn(name)))
		}
		return err
	})
}

func TestAWiderSelectorGoesOutInWavesAndSurvivesARestart(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	config, pilots, added := pilot(s, 6)
	exits(t, plan(s, "config", settings("v1")+twoCanaries), 1, "In waves of 1, 1, 2")
	lift := refuseWrites(s, added[1])

	s.Component("config", settings("v1")+twoCanaries)

	// The pilots take no place in a wave.
	waitCondition(s, config, "RolledOut", "Halted in wave 2 of 3", "1 new failure")
	s.Must(have(s, "v1", pilots[0], pilots[1], added[0]))
	s.WaitPart(added[0], config, harness.Active)
	s.WaitPart(added[1], config, harness.Failed)
	keepOut(s, added[2:]...)

	s.Server.Kill()
	s.Must(s.Server.Start(s.Context()))

	s.Delete(settingsIn(added[0]))
	latePilot, late := s.Namespace("late-pilot", map[string]string{"in": ""}), s.Namespace("late")
	waitValue(s, "v1", added[0], latePilot)
	keepOut(s, added[2], added[3], late)
	waitCondition(s, config, "RolledOut", "Halted in wave 2 of 3")

	lift()
	waitCondition(s, config, "RolledOut", "Complete")
	waitValue(s, "v1", append(added, late)...)
}

func TestANewNamespaceThatCannotWaitGetsARevisionThatWasMeantForIt(t *testing.T) {
	s := scenario.Shared(t)
	config, _, _ := pilot(s, 3)
	s.Component("config", settings("v2")+"holdPods: true\nrollout: {waves: [{size: 1}], pause: 1h}")
	waitCondition(s, config, "RolledOut", "Pausing after wave 1")

	latePilot, late := s.Namespace("late-pilot", map[string]string{"in": "pilot"}), s.Namespace("late")

	s.WaitPart(latePilot, config, harness.Active)
	s.WaitPart(late, config, harness.Active)
	s.Must(errors.Join(have(s, "v1", latePilot), have(s, "v2", late)))
}

func TestRevertingAWiderSelectorRollsBack(t *testing.T) {
	s := scenario.Shared(t)
	config, pilots, added := pilot(s, 4)
	untouched := s.Unchanged(settingsIn(pilots[0]), settingsIn(pilots[1]))
	s.Component("config", settings("v1")+"rollout: {waves: [{size: 1}], pause: 1h}")
	waitCondition(s, config, "RolledOut", "Pausing after wave 1")
	s.Must(have(s, "v1", added[0]))

	s.Component("config", settings("v1")+twoCanaries+pilotsOnly)

	waitCondition(s, config, "RolledOut", "Complete")
	waitEmptied(s, added...)
	s.Must(untouched())
}

func TestRevertingTheManifestAloneRollsItBackAtOnce(t *testing.T) {
	s := scenario.Shared(t)
	config, pilots, added := pilot(s, 5)
	const waves = "rollout: {waves: [{size: 4}], pause: 1h}"
	s.Component("config", settings("v2")+waves)
	waitValue(s, "v2", pilots[0], pilots[1], added[0], added[1])

	s.Component("config", settings("v1")+strings.Replace(waves, "4", "1", 1))

	waitValue(s, "v1", pilots[0], pilots[1], added[0], added[1])
	waitCondition(s, config, "RolledOut", "Pausing after wave 1")
	keepOut(s, added[2])
}

func TestStatusStopsWaitingForADependencyThatWillNotCome(t *testing.T) {
	s := scenario.Shared(t)
	config, _, added := pilot(s, 4)
	dependent := func(name, on, rest string) string {
		return s.Component(name, "dependsOn: ["+on+"]\nresources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: "+name+"}}]\n"+rest)
	}
	stops := func(texts ...string) {
		s.T.Helper()
		exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, texts...)
	}

	app := dependent("app", config, "")
	s.WaitPart(added[0], app, harness.Pending, "WaitingForDependency")
	stops("does not serve this namespace")

	refuseWrites(s, added[0])
	s.Component("config", settings("v1")+twoCanaries)
	waitCondition(s, config, "RolledOut", "Halted")
	top := dependent("top", app, twoCanaries)
	s.WaitPart(added[1], top, harness.Pending, "WaitingForDependency")
	stops("Halted", "has yet to reach this namespace")
}

func TestAMistypedSelectorDoesNotPassForARollout(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 12)
	const waves = "rollout: {waves: [{size: 1}], pause: 1h}\n"
	mistype := func(value string) {
		s.Component("config", settings(value)+waves+"namespaceSelector: {matchLabels: {typo: x}}")
		waitHeld(s, config, names)
		waitCondition(s, config, "RolledOut", "Progressing", "that it no longer selects")
	}

	s.Run("its undo takes no waves", func(s *scenario.Scenario) {
		mistype("v1")
		s.Component("config", settings("v1")+waves)
		waitCondition(s, config, "RolledOut", "Complete")
		waitAll(s, names, config, harness.Active)
	})
	s.Run("the revision that came with it still does", func(s *scenario.Scenario) {
		mistype("v2")
		s.Component("config", settings("v2")+waves)
		waitCondition(s, config, "RolledOut", "Pausing after wave 1")
		s.Must(have(s, "v2", names[0]))
		keepV1(s, names[1:]...)
	})
}
