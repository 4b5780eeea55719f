package integration

import (
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestExpressionsSeeTheNamespace(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(
		configMap("${ns.labels.team}-info", `who: '${ns.name} is ${ns.uid}', '${ns.labels.team}.key': x, literal: '$${ns.name}'`),
		`manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: typed}, automountServiceAccountToken: "${ns.labels.team == 'red'}"}`))

	name := onboarded(s, "team", labels.Set{"team": "blue"})

	info := scenario.ConfigMap(name, "blue-info")
	s.Must(s.HasField(info, ".data.who", name+" is "+s.Field(scenario.Namespace(name), uidPath)))
	s.Must(s.HasField(info, `.data.blue\.key`, "x"))
	s.Must(s.HasField(info, ".data.literal", "${ns.name}"))
	s.Must(s.HasField(scenario.ServiceAccount(name, "typed"), ".automountServiceAccountToken", "false"))

	s.SetLabel(scenario.Namespace(name), "team", "red")
	s.WaitObject(scenario.ConfigMap(name, "red-info"))
	s.WaitGone(info)
}

func TestATenantsTextStaysText(t *testing.T) {
	s := scenario.Shared(t)
	s.Component("config", resources(configMap("settings", `whole: '${ns.annotations.note}', inside: '<${ns.annotations.note}>'`)))
	name := s.Namespace("team")

	for _, text := range []string{"\"}, \"more\": {\"a\": \"b", "x\nmore: y\n---\nkind: Secret", "${ns.uid} $${x}", "true", "12", "null", "naïve ✓ \\n"} {
		s.SetAnnotation(scenario.Namespace(name), "note", text)
		s.WaitField(settingsIn(name), ".data.whole", text)
		data, _, err := unstructured.NestedStringMap(s.Get(settingsIn(name)).Object, "data")
		s.Must(err)
		if want := map[string]string{"whole": text, "inside": "<" + text + ">"}; !maps.Equal(data, want) {
			t.Errorf("data is %q, want %q", data, want)
		}
	}
}

func TestARenderErrorFailsThePartAndDeletesNothing(t *testing.T) {
	s := scenario.Shared(t)
	access := s.Component("access", resources(serviceAccount("${ns.labels.team}-deployer"), serviceAccount("fetcher")))
	name := onboarded(s, "team", labels.Set{"team": "blue"})
	untouched := s.Unchanged(scenario.ServiceAccount(name, "blue-deployer"), scenario.ServiceAccount(name, "fetcher"))

	s.SetLabel(scenario.Namespace(name), "team", "")

	s.WaitPart(name, access, harness.Failed, "RenderFailed", "resources[0]", "team")
	s.Consistently("the objects to stay", untouched)
	s.SetLabel(scenario.Namespace(name), "team", "blue")
	s.WaitPhase(name, harness.Active)
	s.Must(untouched())
}
