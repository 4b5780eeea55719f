package jobs

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestATeamsListFollowsItsNamespacesAndNeverConflicts(t *testing.T) {
	s := scenario.Shared(t)
	home := s.PlainNamespace("argocd")
	component := s.Component("team", `
parameters: [{name: team, label: example.com/team}]
lookups: [{name: siblings, list: {apiVersion: v1, kind: Namespace, matchLabels: {example.com/team: '${params.team}'}}}]
variables: [{name: names, value: "${lookups.siblings.map(n, n.metadata.name).join(',')}"}]
resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: team}, data: {names: '${vars.names}', first: '${toJSON(lookups.siblings[0].metadata.labels)}'}}
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: `+home+`, name: '${params.team}'}, data: {names: '${vars.names}'}}`)
	web, ops := s.Name("web"), s.Name("ops")
	has := func(team string, names ...string) {
		s.T.Helper()
		for _, name := range names {
			s.WaitField(scenario.ConfigMap(name, "team"), ".data.names", strings.Join(names, ","))
			s.WaitPart(name, component, harness.Active)
		}
		s.WaitField(scenario.ConfigMap(home, team), ".data.names", strings.Join(names, ","))
	}
	other := active(s, "other", labels.Set{"example.com/team": ops})
	s.Must(s.HasField(scenario.ConfigMap(other, "team"), ".data.names", other))
	if first := s.Field(scenario.ConfigMap(other, "team"), ".data.first"); strings.Contains(first, harness.PhaseLabel) {
		t.Errorf("a listed Namespace has its phase: %s", first)
	}
	untouched := s.Unchanged(scenario.ConfigMap(other, "team"), scenario.ConfigMap(home, ops))

	var names []string
	for i := range 10 {
		names = append(names, s.Namespace(fmt.Sprint("web-", i), labels.Set{"example.com/team": web}))
	}
	has(web, names...)
	s.Delete(scenario.Namespace(names[0]))
	s.SetLabel(scenario.Namespace(names[1]), "example.com/team", s.Name("new"))
	has(web, names[2:]...)
	has(s.Name("new"), names[1])

	// The one that answers for the shared object holds up no other.
	_, holder, _ := strings.Cut(s.Field(scenario.ConfigMap(home, web), `.metadata.annotations.nsonboard\.dev/applied`), "for=")
	s.SetAnnotation(scenario.Namespace(holder), harness.PausedAnnotation, "*")
	last := active(s, "web-last", labels.Set{"example.com/team": web})
	s.Must(s.HasField(scenario.ConfigMap(home, web), ".data.names", strings.Join(append(names[2:], last), ",")))

	s.Must(untouched())
	if conflicts := s.Logs(component, "Conflict"); len(conflicts) > 0 {
		t.Errorf("on the way: %v", conflicts)
	}
}
