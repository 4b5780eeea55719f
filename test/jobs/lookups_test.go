package jobs

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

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
	s.WaitPart(s.Namespace("team"), component, harness.Failed, "InvalidObject", `spec.hard.pods: "lots"`, "quantities must match")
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

func TestATenantsOwnObjectIsTheirOwnChangeAndTheirOwnFailure(t *testing.T) {
	for _, scope := range []string{"Cluster", "Namespace"} {
		t.Run(scope, func(t *testing.T) {
			s := scenario.Shared(t)
			component := s.Component("wishes", "watchScope: "+scope+`
lookups: [{name: wishes, optional: true, ref: {apiVersion: v1, kind: ConfigMap, namespace: '${ns.name}', name: wishes}}]
resources:
- forEach: fromYAML(lookups.?wishes.data.accounts.orValue('[]'))
  manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: '${item}'}}`)
			name, other := active(s, "web"), active(s, "ops")
			untouched := s.Unchanged(scenario.Namespace(other))
			wish := func(accounts string) {
				s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: wishes, namespace: %s}, data: {accounts: %q}}", name, accounts)
			}
			wish("[one, two]")
			s.WaitEvent(name, "Changed", "ConfigMap "+name+"/wishes", "created ServiceAccount two")

			wish("[one, three]")
			s.WaitEvent(name, "Changed", "created ServiceAccount three", "pruned ServiceAccount two") // in one run, so with no delay

			for text, failure := range map[string]string{"[&a one, *a]": "aliases", strings.Repeat("x", 17<<10): "16 KiB", "[one, 'Not valid']": "Not valid"} {
				wish(text)
				s.WaitPart(name, component, harness.Failed, "RenderFailed", failure)
				s.WaitMetric("nsonboard_backlog", labels.Set{"component": component}, 1, 1)
				s.WaitMetric("nsonboard_stuck_parts", labels.Set{"component": component, "why": "failed"}, 0, 0)
			}
			s.Get(scenario.ServiceAccount(name, "one"))
			s.Must(untouched())
		})
	}
}

func TestARefusedValueAlertsUnlessTheTenantGaveIt(t *testing.T) {
	s := scenario.Shared(t)
	component := s.Component("quota", `
parameters: [{name: pods, label: pods, default: '20'}, {name: size, label: size, default: small, enum: [small, large]}]
variables: [{name: memory, value: {small: 1Gi, large: 4GB}}]
resources: [manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: '${params.pods}', memory: '${vars.memory[params.size]}'}}}]`)
	active(s, "good")
	s.WaitPart(s.Namespace("tenants", labels.Set{"pods": "lots"}), component, harness.Failed, `spec.hard.pods: "lots"`)
	s.WaitPart(s.Namespace("platforms", labels.Set{"size": "large"}), component, harness.Failed, `spec.hard.memory: "4GB"`)
	s.WaitMetric("nsonboard_backlog", labels.Set{"component": component}, 2, 2)
	s.WaitMetric("nsonboard_stuck_parts", labels.Set{"component": component, "why": "failed"}, 1, 1)
}

func TestAnExceptionLapsesAcrossARestartAndAlertsIfAFailureKeepsIt(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	platform := s.PlainNamespace("platform")
	component := s.Component("sized", `
parameters: [{name: size, label: size, default: small, enum: [small], description: How much it may run.}]
lookups: [{name: exception, optional: true, ref: {apiVersion: v1, kind: ConfigMap, namespace: `+platform+`, name: '${ns.name}'}}]
variables: [{name: size, value: "${has(lookups.exception) && !expired(lookups.exception.data.until) ? 'huge' : params.size}"}]`+configMap("settings", "size: '${vars.size}'"))
	stuck := func(why string, count float64) {
		s.WaitMetric("nsonboard_stuck_parts", labels.Set{"component": component, "why": why}, count, count)
	}
	good, bad := active(s, "good"), active(s, "bad")
	conn := s.JetStream().Conn()
	messages, err := conn.SubscribeSync("nsonboard.work." + component + "." + good)
	s.Must(errors.Join(err, conn.Flush()))
	until := time.Now().Add(6 * time.Second)
	for _, name := range []string{good, bad} {
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}, data: {until: %q}}", name, platform, until.Format(time.RFC3339Nano))
		s.WaitField(scenario.ConfigMap(name, "settings"), ".data.size", "huge")
	}
	s.SetLabel(scenario.Namespace(bad), "size", "tiny")
	s.WaitPart(bad, component, harness.Failed, "InvalidParameter", "How much it may run.")
	s.Server.Kill()
	s.Must(s.Server.Start(s.Context()))

	s.WaitField(scenario.ConfigMap(good, "settings"), ".data.size", "small")
	if time.Now().Before(until) {
		t.Error("the exception has lapsed early")
	}
	stuck("expired", 1)
	stuck("failed", 0)
	stuck("waiting", 0)

	// Once more with the leader watching, however long the restart took.
	s.Patch(scenario.ConfigMap(platform, good), "data: {until: %q}", time.Now().Add(2*time.Second).Format(time.RFC3339Nano))
	s.Eventually("the trigger time", func() error {
		message, err := messages.NextMsg(time.Second)
		if err != nil {
			return err
		}
		return scenario.Contains(string(message.Data), `"trigger": "time"`)
	})

	s.Deny(scenario.ConfigMap(bad, "settings"), "frozen")
	s.SetLabel(scenario.Namespace(bad), "size", "small")
	stuck("failed", 1)
	s.SetAnnotation(scenario.Namespace(good), harness.PausedAnnotation, component)
	stuck("paused", 1)
}

func TestAChangeThatAltersNoRenderingCostsNothingAndHoldsNoGate(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	platform := s.PlainNamespace("platform")
	setSize(s, platform, "team", "small")
	component := s.Component("sized", "holdPods: true\nlookups: [{name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: "+platform+", name: team}}]"+
		configMap("settings", "size: '${cel.bind(all, lookups.team.data, all.size)}'")) // so that only a rendering shows what is read
	beats := 0
	beat := func() {
		beats++
		s.Patch(scenario.ConfigMap(platform, "team"), "data: {beat: '%d'}", beats)
	}
	name := s.Namespace("new")
	s.Eventually("the gate to open and go", func() error {
		beat()
		return errors.Join(s.HasField(scenario.Namespace(name), `.metadata.labels.nsonboard\.dev/gate`, ""), s.HasField(scenario.Component(component), ".status.namespaces.active", "1"))
	})

	published := func() uint64 {
		stream, err := s.JetStream().Stream(s.Context(), "NSONBOARD")
		s.Must(err)
		return stream.CachedInfo().State.LastSeq
	}
	s.Proxy.Forget()
	before := published()
	s.Consistently("no request and no message", func() error {
		beat()
		requests := s.Proxy.Requests(harness.Match{Verbs: append(harness.Writes, "get"), Where: func(r harness.Request) bool { return r.Resource != "leases" }})
		if now := published(); len(requests) > 0 || now != before {
			return fmt.Errorf("%d messages, and %v", now-before, requests)
		}
		return nil
	})
}
