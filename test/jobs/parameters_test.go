package jobs

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const sized = `
parameters: [{name: size, label: example.com/size, default: small, enum: [small, large]}]
resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'quota-${params.size}'}}
- when: params.size == 'large'
  forEach: "['a', 'b']"
  manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: 'extra-${item}'}}
`

func TestChangingALabelRendersAgainAndPrunes(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("sized", sized)
	name := active(s, "team")
	small, large, extra := scenario.ConfigMap(name, "quota-small"), scenario.ConfigMap(name, "quota-large"), scenario.ConfigMap(name, "extra-b")
	s.Get(small)
	s.Must(s.Absent(large, extra))

	s.SetLabel(scenario.Namespace(name), "example.com/size", "large")
	s.WaitObject(large)
	s.WaitObject(extra)
	s.WaitGone(small)

	s.SetLabel(scenario.Namespace(name), "example.com/size", "")
	s.WaitObject(small)
	s.WaitGone(large, extra)
}

func TestABadParameterFailsOnePartAndDeletesNothing(t *testing.T) {
	s := scenario.Shared(t)
	component, other := s.Component("sized", sized), s.Component("other", configMap("other", ""))
	name := active(s, "team", labels.Set{"example.com/size": "large"})
	untouched := s.Unchanged(scenario.ConfigMap(name, "quota-large"), scenario.ConfigMap(name, "extra-a"))

	answer := s.Kubectl("label", "--overwrite", "namespace", name, "example.com/size=huge")

	s.Must(scenario.Contains(answer.Stderr, "Warning", component, "example.com/size", "small, large"))
	s.WaitPart(name, component, harness.Failed, "InvalidParameter", `the label example.com/size is "huge"`, "one of small, large")
	s.WaitPart(name, other, harness.Active)
	s.Consistently("the objects stay", untouched)

	s.SetLabel(scenario.Namespace(name), "example.com/size", "large")
	s.WaitPhase(name, harness.Active)
	s.Must(untouched())
}

func TestAMissingParameterSaysWhatToSet(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("owner", "parameters: [{name: team, annotation: example.com/team, pattern: '^[a-z]+$'}]"+configMap("owner", "team: '${params.team}'"))
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "the annotation example.com/team is missing", "^[a-z]+$")

	s.SetAnnotation(scenario.Namespace(name), "example.com/team", "blue")
	s.WaitField(scenario.ConfigMap(name, "owner"), ".data.team", "blue")
}

func TestAParameterStaysText(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("note", "parameters: [{name: note, annotation: example.com/note}]"+configMap("note", "whole: '${params.note}', within: '<${params.note}>'"))
	const text = "it's \"quoted\"\nkind: Secret\n- {a: [1]}\n${ns.name} $${x} %s \\n ü\t"

	name := s.Create(annotated(s, "team", map[string]string{"example.com/note": text}))

	s.WaitField(scenario.ConfigMap(name, "note"), ".data.whole", text)
	s.Must(s.HasField(scenario.ConfigMap(name, "note"), ".data.within", "<"+text+">"))
}

func TestAPartPastALimitFailsAndMakesNothing(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("many", configMap("n${item}", "")+"  forEach: lists.range(501)")
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "limit of 500 objects")
	s.Must(s.Absent(scenario.ConfigMap(name, "n0")))
}
