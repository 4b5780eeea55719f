package integration

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestAdoptTakesAnObjectOverInPlace(t *testing.T) {
	for title, c := range map[string]struct {
		options string
		deleted bool
	}{
		"and leaves it behind":     {", adopt: true", false},
		"and prunes it if told to": {", adopt: true, prune: true", true},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			config := s.Component("config", resources(configMap("settings", "version: one")+c.options))
			name := theirSettings(s)
			object := settingsIn(name)
			uid := s.Field(object, uidPath)

			optIn(s, name)

			s.WaitPhase(name, harness.Active)
			s.Must(errors.Join(s.HasField(object, uidPath, uid), s.HasField(object, keeperPath, config),
				s.HasField(object, versionPath, "one"), s.HasField(object, ".data.extra", "kept")))
			optOut(s, name)
			s.WaitPhase(name, "")
			s.Must(equal("deleted", s.Absent(object) == nil, c.deleted))
		})
	}
}

func TestARenamedComponentAdoptsItsObjects(t *testing.T) {
	s := scenario.Shared(t)
	old := s.Component("old", settings("one"))
	name := onboarded(s, "team")
	uid := s.Field(settingsIn(name), uidPath)

	renamed := s.Component("renamed", resources(configMap("settings", "version: one")+", adopt: true"))
	s.WaitPart(name, renamed, harness.Active)
	s.Delete(scenario.Component(old))

	s.WaitGone(scenario.Component(old))
	s.WaitPhase(name, harness.Active)
	s.Must(errors.Join(s.HasField(settingsIn(name), uidPath, uid), s.HasField(settingsIn(name), keeperPath, renamed)))
}
