package integration

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestASuspendedComponentWritesAndRemovesNothing(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	drifting, leaving := onboarded(s, "drifting"), onboarded(s, "leaving")

	s.Component("config", "suspend: true"+settings("two"))
	s.Patch(settingsIn(drifting), "data: {version: edited}")
	optOut(s, leaving)
	arriving := s.Namespace("arriving")

	s.WaitPart(arriving, config, harness.Pending, "Suspended")
	s.Consistently("everything to stand still", func() error {
		return errors.Join(
			s.HasField(settingsIn(drifting), versionPath, "edited"), partIs(s, drifting, config, harness.Active),
			s.HasField(settingsIn(leaving), versionPath, "one"), s.Absent(settingsIn(arriving)))
	})

	s.Component("config", settings("two"))

	s.WaitField(settingsIn(drifting), versionPath, "two")
	s.WaitPhase(arriving, harness.Active)
	s.WaitPhase(leaving, "")
	s.Must(s.Absent(settingsIn(leaving)))
}

func TestResumingRepairsDriftWithNoOtherEdit(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	s.Component("config", "suspend: true"+settings("one"))
	s.Delete(settingsIn(name))
	s.Consistently("no repair", func() error { return s.Absent(settingsIn(name)) })

	s.Component("config", settings("one"))

	s.WaitObject(settingsIn(name))
}

func TestAFailedPartStaysFailedWhileSuspended(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	lift := unavailable(s, "configmaps", s.Name("team"))
	name := s.Namespace("team")
	s.WaitPhase(name, harness.Failed)

	s.Component("config", "suspend: true"+settings("one"))
	lift()

	s.Consistently("Failed", func() error { return errors.Join(partIs(s, name, config, harness.Failed), s.Absent(settingsIn(name))) })
	s.Component("config", settings("one"))
	s.WaitPhase(name, harness.Active)
}

func TestASuspendedComponentThatHasMadeNothingCanBeDeleted(t *testing.T) {
	s := scenario.Shared(t)
	const needsTeam = "parameters: [{name: team, label: team}]"
	never, failed := s.Component("never", "suspend: true"+settings("one")), s.Component("failed", needsTeam+settings("one"))
	made := s.Component("made", resources(serviceAccount("fetcher")))
	name := s.Namespace("team")
	s.WaitPart(name, failed, harness.Failed)
	s.WaitPart(name, made, harness.Active)
	s.Component("failed", "suspend: true\n"+needsTeam+settings("one"))
	s.Component("made", "suspend: true"+resources(serviceAccount("fetcher")))

	for _, component := range []string{never, failed, made} {
		s.Delete(scenario.Component(component))
	}

	s.WaitGone(scenario.Component(never), scenario.Component(failed))
	s.Must(errors.Join(partIs(s, name, never, ""), partIs(s, name, failed, ""), partIs(s, name, made, harness.Active)))
	s.Get(scenario.ServiceAccount(name, "fetcher"))
	s.Patch(scenario.Component(made), "spec: {suspend: false}")
	s.WaitGone(scenario.Component(made))
}
