package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// byTeam is a spec that gives each namespace the size of its team, or of its exception.
func byTeam(platform string) string {
	return fmt.Sprintf(`
parameters: [{name: team, label: team}]
lookups:
- {name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: %[1]s, name: 'team-${params.team}'}}
- {name: exception, optional: true, ref: {apiVersion: v1, kind: ConfigMap, namespace: %[1]s, name: '${ns.name}'}}`, platform) +
		configMap("settings", `size: "${lookups.?exception.data.size.orValue(lookups.team.data.size)}"`)
}

func setSize(s *scenario.Scenario, platform, name, size string) {
	s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {size: %s}}", name, platform, size)
}

func TestAnEditOfALookedUpObjectReachesOnlyItsReaders(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	platform := s.PlainNamespace("platform")
	setSize(s, platform, "team-ops", "small")
	component := s.Component("teams", byTeam(platform))
	web, ops := s.Namespace("web", labels.Set{"team": "web"}), active(s, "ops", labels.Set{"team": "ops"})
	settings := scenario.ConfigMap(web, "settings")
	untouched := s.Unchanged(scenario.Namespace(ops), scenario.ConfigMap(ops, "settings"))
	s.WaitPart(web, component, harness.Failed, "SourceMissing", "spec.lookups[0]", platform+"/team-web")

	for _, step := range [][2]string{{"team-web", "first"}, {"team-web", "second"}, {web, "exceptional"}} {
		setSize(s, platform, step[0], step[1])
		s.WaitField(settings, ".data.size", step[1])
	}
	s.Delete(scenario.ConfigMap(platform, web))
	s.WaitField(settings, ".data.size", "second")

	// While the new value cannot be written the part is not Active, whether the edit is seen by a watch or after a restart.
	for _, size := range []string{"watched", "missed"} {
		s.WaitPhase(web, harness.Active)
		lift := s.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "configmaps", Namespace: web}, Hang: true})
		if size == "missed" {
			s.Server.Kill()
		}
		if setSize(s, platform, "team-web", size); size == "missed" {
			s.Must(s.Server.Start(s.Context()))
		}
		s.WaitPart(web, component, harness.Pending, "Outstanding")
		lift()
		s.WaitField(settings, ".data.size", size)
	}

	s.Delete(scenario.ConfigMap(platform, "team-web"))
	s.WaitPart(web, component, harness.Failed, "SourceMissing")
	s.Must(s.HasField(settings, ".data.size", "missed"))
	s.Must(untouched())
}

func TestATypoInALookedUpValueIsAnInvalidObject(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	setSize(s, platform, "team", "lots")
	component := s.Component("quota", "lookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: "+platform+", name: team}}]\n"+
		"resources: [manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '${lookups.team.data.size}'}}}]")
	s.WaitPart(s.Namespace("team"), component, harness.Failed, "InvalidObject", "quantities must match")
}

func TestALookupHasOnlyItsAccountsRights(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	account := "system:serviceaccount:" + platform + ":writer"
	s.Grant(account, `[{apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, patch, delete]}]`)
	component := s.Component("limited", "serviceAccountRef: {namespace: "+platform+", name: writer}\n"+
		"lookups: [{name: home, ref: {apiVersion: v1, kind: Namespace, name: "+platform+"}}]"+configMap("settings", "uid: '${lookups.home.metadata.uid}'"))
	name := s.Namespace("team")
	s.WaitPart(name, component, harness.Failed, "MissingRights", account)
	s.WaitField(scenario.Component(component), ".status.missingRules[*].resourceNames[0]", platform)

	s.Grant(account, s.Field(scenario.Component(component), ".status.missingRules"))
	s.WaitField(scenario.ConfigMap(name, "settings"), ".data.uid", s.Field(scenario.Namespace(platform), ".metadata.uid"))
}

func TestPlanStatusAndRenderReadLookups(t *testing.T) {
	s := scenario.Shared(t)
	platform := s.PlainNamespace("platform")
	setSize(s, platform, "team-web", "large")
	s.Component("teams", configMap("settings", "size: small"))
	name := active(s, "web", labels.Set{"team": "web"})
	run := func(args ...string) string {
		result, _ := s.Admin.Nsonboard(s.Context(), args...) // the output tells more than the exit code
		return result.Stdout + result.Stderr
	}
	file := func(objects ...any) string {
		path := filepath.Join(t.TempDir(), "objects.json")
		data, err := json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects})
		s.Must(errors.Join(err, os.WriteFile(path, data, 0o600)))
		return path
	}
	draft, namespace := s.NewComponent("teams", byTeam(platform)), s.Get(scenario.Namespace(name))

	s.Must(scenario.Contains(run("plan", "-f", file(draft)), "+   size: large"))
	s.Must(scenario.Contains(run("render", "-f", file(draft, namespace)), "team-web does not exist in the files"))
	s.Must(scenario.Contains(run("render", "-f", file(draft, namespace, s.Get(scenario.ConfigMap(platform, "team-web")))), "size: large"))

	s.Component("teams", byTeam(platform)+"- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${lookups.team.data.size}'}}}")
	s.WaitObject(scenario.ConfigMap(name, "large"))
	s.Eventually("the objects in status", func() error { return scenario.Contains(run("status", name), "large", "initial") })
}
