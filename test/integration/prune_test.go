package integration

import (
	"errors"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestWhatIsNoLongerRenderedIsPruned(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("access", resources(serviceAccount("kept"), serviceAccount("dropped"), configMap("last-of-its-kind", "")))
	name := onboarded(s, "team")
	untouched := s.Unchanged(scenario.ServiceAccount(name, "kept"))

	s.Component("access", resources(serviceAccount("kept")))

	s.WaitGone(scenario.ServiceAccount(name, "dropped"), scenario.ConfigMap(name, "last-of-its-kind"))
	s.WaitPhase(name, harness.Active)
	s.Must(untouched())
}

func TestAFieldThatIsNoLongerRenderedIsRemoved(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(configMap("settings", "version: one, dropped: x")))
	name := onboarded(s, "team")

	s.Component("config", settings("one"))

	s.WaitField(settingsIn(name), ".data", `{"version":"one"}`)
}

func TestSomeObjectsAreNeverPruned(t *testing.T) {
	for title, remove := range map[string]func(s *scenario.Scenario, namespace string){
		"by an edit":     func(s *scenario.Scenario, _ string) { s.Component("storage", settings("one")) },
		"by offboarding": optOut,
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			s.Component("storage", resources(serviceAccount("pruned"), serviceAccount("precious")+", prune: false",
				`manifest: {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`))
			name := onboarded(s, "team")
			claim := scenario.Ref{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: name, Name: "data"}

			remove(s, name)

			s.WaitGone(scenario.ServiceAccount(name, "pruned"))
			s.Consistently("the others to stay", func() error {
				const deleted = ".metadata.deletionTimestamp"
				return errors.Join(s.HasField(scenario.ServiceAccount(name, "precious"), deleted, ""), s.HasField(claim, deleted, ""))
			})
		})
	}
}

func TestAFailedPruneFailsThePart(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("dropped")))
	name := onboarded(s, "team")
	lift := unavailable(s, "serviceaccounts", name)

	s.Component("access", settings("one"))

	s.WaitPart(name, access, harness.Failed, "dropped", harness.FaultMessage)
	lift()
	s.WaitPhase(name, harness.Active)
	s.Must(s.Absent(scenario.ServiceAccount(name, "dropped")))
}
