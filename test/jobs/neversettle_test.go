package jobs

import (
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// Admission sees only the latest specs, so it cannot refuse a cycle that an older revision closes.
func TestADependencyTurnedRoundDuringARolloutBlocksNoNamespace(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true})
	b := s.Component("b", configMap("b", ""))
	a := s.Component("a", "dependsOn: ["+b+"]"+configMap("a", "version: old"))
	canary, waiting := active(s, "first"), active(s, "second")
	s.WaitField(scenario.Component(a), ".status.namespaces.active", "2")

	s.Component("a", "rollout: {waves: [{size: 1}], pause: 1h}"+configMap("a", "version: new"))
	s.WaitField(scenario.ConfigMap(canary, "a"), ".data.version", "new")
	s.Component("b", "dependsOn: ["+a+"]"+configMap("b", ""))

	onboard := func(base string) {
		name := active(s, base)
		s.Get(scenario.ConfigMap(name, "b"))
		// Only the old revision depends on b, so with the new one there would be no cycle to test.
		s.Must(s.HasField(scenario.ConfigMap(name, "a"), ".data.version", "old"))
		s.WaitPhase(waiting, harness.Active)
		s.Must(s.Server.Crashed())
		s.Must(s.Server.Readyz(s.Context()))
	}
	onboard("before-restart")
	s.Must(s.Server.Stop())
	s.Must(s.Server.Start(s.Context()))
	onboard("after-restart")
}

func TestPatchesThatFlipEachOthersSelectorFailUntilOneIsEdited(t *testing.T) {
	s := scenario.Shared(t)
	const whileOpen = "namespaceSelector: {matchLabels: {open: 'yes'}}"
	opener := s.Component("opener", "namespaceSelector: {matchExpressions: [{key: closed, operator: DoesNotExist}]}"+patchNamespace("labels: {open: 'yes'}"))
	closer := s.Component("closer", whileOpen+patchNamespace("labels: {closed: 'yes'}"))
	name := s.Namespace("team")

	// Either may be the one that is stopped.
	s.WaitNamespace(name, "a Conflict that names both Components", func(namespace *corev1.Namespace) bool {
		return slices.ContainsFunc([]string{opener, closer}, func(component string) bool {
			part := harness.PartOf(namespace, component)
			return part.State == harness.Failed && part.Reason == "Conflict" && scenario.Contains(part.Message, "never settle", opener, closer) == nil
		})
	})

	s.Component("closer", whileOpen+patchNamespace("labels: {visited: 'yes'}"))

	s.WaitNamespace(name, "both patches to hold", func(namespace *corev1.Namespace) bool {
		has := namespace.Labels
		return has[harness.PhaseLabel] == harness.Active && has["open"] == "yes" && has["visited"] == "yes" && has["closed"] == "" &&
			harness.PartOf(namespace, opener).State == harness.Active && harness.PartOf(namespace, closer).State == harness.Active
	})
	s.Consistently("nobody writes", s.Unchanged(scenario.Namespace(name)))
}
