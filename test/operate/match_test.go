package operate

import (
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAWiderMatchGoesOutInWaves(t *testing.T) {
	s := scenario.Shared(t)
	const waves = "rollout: {waves: [{size: 1}], pause: 1h}"
	config, names := s.Component("config", `match: "ns.name.startsWith('team-00')"`+settings("v1")), teams(s, 3)
	s.WaitPart(names[0], config, harness.Active)
	result, err := s.Admin.Nsonboard(s.Context(), "status", names[1])
	s.Must(err)
	if scenario.Contains(result.Stdout, config) == nil {
		t.Errorf("status shows a part that does not match:\n%s", result.Stdout)
	}

	s.Component("config", lines(waves, `match: "ns.name.startsWith('team-')"`)+settings("v1"))
	waitCondition(s, config, "RolledOut", "Pausing")
	s.Must(have(s, "v1", names[:2]...))
	s.Must(s.Absent(settingsIn(names[2])))
	s.Must(s.HasField(scenario.Component(config), ".status.stableMatch", "ns.name.startsWith('team-00')"))
}

func TestAMatchThatFailsOrLeavesTooManyRemovesNothing(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 11)

	s.Component("config", `match: "ns.labels.tier == 'gold'"`+settings("v1"))
	waitAll(s, names, config, harness.Failed, "RenderFailed", "spec.match", "no such key")

	s.Component("config", `match: "ns.name == 'mistyped'"`+settings("v1"))
	waitCondition(s, config, "RemovalsHeld", "TooManyRemovals")
	s.Must(have(s, "v1", names...))

	s.Component("config", settings("v1"))
	waitAll(s, names, config, harness.Active)
}
