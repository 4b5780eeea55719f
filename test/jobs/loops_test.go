package jobs

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func patchNamespace(metadata string) string {
	return "\nresources:\n- mode: Patch\n  manifest: {apiVersion: v1, kind: Namespace, metadata: {" + metadata + "}}\n"
}

func TestOfTwoPatchesThatStartTogetherOneKeepsTheField(t *testing.T) {
	s := scenario.Shared(t)
	levels := map[string]string{}
	for _, level := range []string{"low", "high"} {
		levels[level] = s.Component(level, patchNamespace("labels: {level: "+level+"}"))
	}
	for i := range 5 {
		name := s.WaitPhase(s.Namespace(fmt.Sprint("team-", i)), harness.Failed).Name
		winner := s.GetNamespace(name).Labels["level"]
		loser := map[string]string{"low": "high", "high": "low"}[winner]
		s.WaitPart(name, levels[loser], harness.Failed, "Conflict", levels[winner])
		s.WaitPart(name, levels[winner], harness.Active)
		if i == 0 {
			s.Consistently("nobody writes", s.Unchanged(scenario.Namespace(name)))
		}
	}
}

func TestAPatchAddsToAnEnforcedObjectAndTakesNoFieldOfIt(t *testing.T) {
	s := scenario.Shared(t)
	owner := s.Component("owner", configMap("settings", "colour: red"))
	s.Component("patch", configMap("settings", "size: large")+"  mode: Patch")
	name := active(s, "team")
	settings := scenario.ConfigMap(name, "settings")
	s.Must(s.HasField(settings, ".data.size", "large"))

	patch := s.Component("patch", configMap("settings", "size: large, colour: blue")+"  mode: Patch")

	s.WaitPart(name, patch, harness.Failed, "Conflict", owner)
	s.Consistently("nobody writes", s.Unchanged(settings))
	s.Must(s.HasField(settings, ".data.colour", "red"))
}

func TestAPatchOfItsOwnInputsMustSettle(t *testing.T) {
	for title, c := range map[string]struct{ spec, cause string }{
		"its selector":  {"namespaceSelector: {matchLabels: {stage: new}}" + patchNamespace("labels: {stage: old}"), "namespaceSelector"},
		"its own value": {patchNamespace(`labels: {stage: "${ns.labels.stage}x"}`), "decides what it sets"},
		"its condition": {patchNamespace("labels: {stage: old}") + "  when: ns.labels.stage == 'new'", "decides what it sets"},
	} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			component := s.Component("loop", c.spec)
			name := s.Namespace("team", labels.Set{"stage": "new"})
			s.WaitPart(name, component, harness.Failed, "would undo itself", c.cause)
			equal(s, "the label", s.GetNamespace(name).Labels["stage"], "new")
		})
	}
	t.Run("a default", func(t *testing.T) {
		s := scenario.Shared(t)
		s.Component("default", tiered+patchNamespace("labels: {tier: '${params.tier}'}"))
		equal(s, "the label", s.GetNamespace(active(s, "team")).Labels["tier"], "free")
	})
}
