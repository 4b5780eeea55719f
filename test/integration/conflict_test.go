package integration

import (
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// theirSettings makes a namespace that has not opted in, with someone else's ConfigMap "settings".
func theirSettings(s *scenario.Scenario) (namespace string) {
	s.T.Helper()
	namespace = s.PlainNamespace("team")
	s.Apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {namespace: %s, name: settings}\ndata: {version: theirs, extra: kept}", namespace)
	return namespace
}

func TestSomeoneElsesObjectIsAConflictAndIsLeftAlone(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := theirSettings(s)
	untouched := s.Unchanged(settingsIn(name))

	optIn(s, name)

	s.WaitPart(name, config, harness.Failed, "Conflict", "ConfigMap", "settings", "adopt")
	s.Consistently("their object to stay", untouched)
	optOut(s, name)
	s.WaitPhase(name, "")
	s.Must(untouched())
}

func TestAConflictHealsWhenTheObjectGoes(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", settings("one"))
	name := theirSettings(s)
	optIn(s, name)
	s.WaitPart(name, config, harness.Failed, "Conflict")

	s.Delete(settingsIn(name))

	s.WaitPhase(name, harness.Active)
	s.Must(s.HasField(settingsIn(name), versionPath, "one"))
}

func TestTwoComponentsDoNotFightOverAnObject(t *testing.T) {
	s := scenario.Shared(t)
	first := s.Component("first", settings("one"))
	name := onboarded(s, "team")
	untouched := s.Unchanged(settingsIn(name))

	second := s.Component("second", settings("two"))

	s.WaitPart(name, second, harness.Failed, "Conflict", first)
	s.Consistently("the first to keep it", func() error { return errors.Join(untouched(), partIs(s, name, first, harness.Active)) })
	s.Delete(scenario.Component(second))
	s.WaitPhase(name, harness.Active)
	s.Must(untouched())
}

func TestATenantsCopyIsNotOurs(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name, elsewhere := onboarded(s, "team"), s.PlainNamespace("elsewhere")
	copies := []scenario.Ref{scenario.ConfigMap(name, "renamed"), settingsIn(elsewhere)}
	for _, ref := range copies {
		s.Create(withMarksOf(s.Get(settingsIn(name)), ref))
	}
	untouched := s.Unchanged(copies...)

	s.Component("config", settings("two"))
	s.WaitField(settingsIn(name), versionPath, "two")
	optOut(s, name)

	s.WaitPhase(name, "")
	s.Consistently("the copies to stay", untouched)
}

func TestAnObjectRestoredFromABackupIsStillOurs(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", settings("one"))
	name := onboarded(s, "team")
	backup := withMarksOf(s.Get(settingsIn(name)), settingsIn(name))
	s.Component("config", "suspend: true"+settings("one"))
	s.Delete(settingsIn(name))
	s.Create(backup)

	s.Component("config", settings("one"))

	s.WaitField(settingsIn(name), versionPath, "one")
	s.WaitPhase(name, harness.Active)
	s.Must(s.HasField(settingsIn(name), uidPath, string(backup.GetUID())))
}

// withMarksOf is an empty object that has the labels and annotations of another.
func withMarksOf(original *unstructured.Unstructured, ref scenario.Ref) *unstructured.Unstructured {
	object := ref.Object()
	object.SetLabels(original.GetLabels())
	object.SetAnnotations(original.GetAnnotations())
	return object
}
