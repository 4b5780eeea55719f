package operate

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// fromData is a spec that copies the Secret token, and puts the ConfigMap tier's value into the settings.
func fromData(platform string) string {
	return fmt.Sprintf(`
parameters: [{name: size, label: size, default: small}]
lookups: [{name: tier, ref: {apiVersion: v1, kind: ConfigMap, namespace: %[1]s, name: tier}}]
resources:
- manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {value: '${lookups.tier.data.value}', size: '${params.size}'}}
- copy: {kind: Secret, namespace: %[1]s, name: token}
`, platform)
}

func tier(platform, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: tier, namespace: %s}, data: {value: %s}}", platform, value)
}

func token(platform, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {name: token, namespace: %s}, stringData: {token: %s}}", platform, value)
}

func dataFleet(s *scenario.Scenario, count int) (platform, config string, names []string) {
	platform = s.PlainNamespace("platform")
	s.Apply("%s\n---\n%s", tier(platform, "v1"), token(platform, "first-password"))
	config, names = s.Component("config", fromData(platform)), teams(s, count)
	exits(s.T, nsonboard(s, "status", ours(s), "--wait"), 0)
	return platform, config, names
}

func TestWaitEndsOnlyOnceEveryNamespaceHasAChange(t *testing.T) {
	s := scenario.Shared(t)
	platform, _, names := dataFleet(s, 2)
	// With its watch muted, the server knows nothing of the change.
	for _, change := range []struct {
		resource string
		make     func()
	}{
		{"secrets", func() { s.Apply("%s", token(platform, "second-password")) }},
		{"configmaps", func() { s.Apply("%s", tier(platform, "v2")) }},
		{"namespaces", func() { s.SetLabel(scenario.Namespace(names[1]), "size", "large") }},
	} {
		unmute := s.Proxy.MuteWatches(harness.Match{Resource: change.resource})
		t.Cleanup(unmute)
		change.make()
		exits(t, nsonboard(s, "status", ours(s), "--wait", "--timeout=1ms"), 1, "still under way", "Active*")
		unmute()
		exits(t, nsonboard(s, "status", ours(s), "--wait"), 0)
	}
	s.Must(have(s, "v2", names...))
	s.Must(s.HasField(settingsIn(names[1]), ".data.size", "large"))
	s.Must(s.HasField(scenario.Secret(names[0], "token"), ".data.token", s.Field(scenario.Secret(platform, "token"), ".data.token")))
}

func TestAChangeOfDataShowsOnTheComponentAndWritesNoNamespace(t *testing.T) {
	s := scenario.Shared(t)
	platform, config, names := dataFleet(s, 3)
	viewer := s.User("viewer", `[{apiGroups: ["", nsonboard.dev], resources: [namespaces, components], verbs: [get, list, watch]}]`)
	status := func(args ...string) harness.Result {
		return run(t, harness.Command{Args: append([]string{"status", ours(s)}, args...), Env: viewer.Env()})
	}
	unwritten := s.Unchanged(scenario.Namespace(names[0]), scenario.Namespace(names[1]))
	conn := s.JetStream().Conn()
	messages, err := conn.SubscribeSync("nsonboard.work." + config + "." + names[1])
	s.Must(errors.Join(err, conn.Flush()))
	triggered := func(trigger string) {
		s.Eventually("the trigger "+trigger, func() error {
			message, err := messages.NextMsg(time.Second)
			if err != nil {
				return err
			}
			return scenario.Contains(string(message.Data), `"trigger": "`+trigger+`"`)
		})
	}
	release := holdWrites(s, names[2])
	s.Apply("%s", tier(platform, "v2"))
	s.WaitField(scenario.Component(config), ".status.outdated.namespaces", `["`+names[2]+`"]`)
	waitCondition(s, config, "Reconciling", "InputChanged", "1 namespace")
	exits(t, status("--wait", "--timeout=1ms"), 1, "still under way", "has yet to get the latest change")

	release()
	exits(t, status("--wait"), 0, "went by what the server has seen")
	s.Must(have(s, "v2", names...))
	s.Must(s.HasField(scenario.Component(config), `.status.conditions[?(@.type=="Reconciling")]`, ""))
	s.Must(unwritten())
	triggered("lookup")
	s.WaitEvent("default", "Changed", "a change of ConfigMap "+platform+"/tier, in 3 namespaces", "ConfigMap settings (data.value)")
	s.WaitLog(`"msg":"Changed"`, names[0], `"fields":["data.value"]`, `"trigger":"lookup"`, platform+"/tier")
	if events := s.Events(names[0], "Changed"); len(events) > 0 {
		t.Errorf("a change of many has left %v in one namespace", events)
	}

	s.SetLabel(scenario.Namespace(names[0]), "size", "large")
	s.WaitEvent(names[0], "Changed", "labels", "ConfigMap settings (data.size)")
	s.Apply("%s", token(platform, "second-password"))
	s.WaitLog(`"msg":"Changed"`, names[0], `"fields":["data.token"]`, `"trigger":"source"`)
	triggered("source")
	s.Component("config", strings.Replace(fromData(platform), "size: '$", "class: '$", 1))
	s.WaitEvent("default", "Changed", "a change of the Component", names[0], "(data.class, data.size)")

	s.Patch(scenario.ConfigMap(platform, "tier"), "data: {value: null}")
	waitCondition(s, config, "Stalled", "FailsEverywhere")
}

func TestAPausedPartThatHasMissedAChangeFailsTheWait(t *testing.T) {
	s := scenario.Shared(t)
	platform, config, names := dataFleet(s, 2)
	s.SetAnnotation(scenario.Namespace(names[1]), harness.PausedAnnotation, config)
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0, "Paused")

	s.Apply("%s", tier(platform, "v2"))
	s.WaitField(scenario.Component(config), ".status.outdated.namespaces", `["`+names[1]+`"]`)
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "Paused", "Active*")
	s.Apply("%s", tier(platform, "v1"))
	s.WaitField(scenario.Component(config), ".status.outdated", "")
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0)

	s.Component("config", strings.Replace(fromData(platform), "size: '$", "class: '$", 1))
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "Paused", "Active*")
}

func TestPlanForetellsEachInputInTheFiles(t *testing.T) {
	s := scenario.Shared(t)
	platform, config, names := dataFleet(s, 2)
	planOf := func(documents ...string) harness.Result {
		return run(t, harness.Command{Args: []string{"plan", "-f", "-"}, Env: s.Admin.Env(), Stdin: "---\n" + strings.Join(documents, "\n---\n")})
	}
	namespace := func(name, more string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {%s: %s, %s}}}", name, scenario.Label, s.ID, more)
	}
	const enabled = harness.EnabledLabel + ": 'true'"
	untouched := s.Unchanged(settingsIn(names[0]), scenario.Namespace(names[0]), scenario.ConfigMap(platform, "tier"))

	exits(t, planOf(tier(platform, "v1"), token(platform, "first-password"), namespace(names[0], enabled)), 0, "No object would change")
	exits(t, planOf(tier(platform, "8Mi")), 1, "Component "+config+" (unchanged): affects 2 of 2", "+   value: 8Mi")
	exits(t, planOf(namespace(names[0], enabled+", size: large")), 1, "affects 1 of 2", "+   size: large")
	exits(t, planOf(namespace(names[0], "")), 1, "2 to delete, in 1 namespace", "drops metadata.labels."+harness.EnabledLabel, "kubectl apply would leave")
	exits(t, planOf(namespace(s.Name("new"), enabled)), 1, "2 to create, in 1 namespace")
	rotation := planOf(token(platform, "second-password"))
	if exits(t, rotation, 1, "token: (hidden, changed)"); strings.Contains(rotation.Stdout, "password") {
		t.Errorf("the plan shows a Secret:\n%s", rotation.Stdout)
	}
	exits(t, planOf(tier(platform, "8")), 2, "data")
	exits(t, planOf(tier("null", "v2")), 2, "give its metadata.namespace")
	exits(t, planOf(tier("elsewhere", "v2")), 2, "nothing that a Component reads")
	s.Must(untouched())
}

func TestPlanSaysWhatWouldOnlyBecomeDeletable(t *testing.T) {
	s := scenario.Shared(t)
	config := s.Component("config", "removalPolicy: Orphan"+settings("v1")+"  prune: false")
	waitAll(s, teams(s, 1), config, harness.Active)

	exits(t, plan(s, "config", "removalPolicy: Orphan"+settings("v1")), 1, "would become deletable", "1 to change")
	exits(t, plan(s, "config", settings("v1")+"  prune: false"), 1, "its objects become deletable")
}

func TestATenantLearnsWhatComponentsReadWithoutReadingThem(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	s.Apply("%s", must(os.ReadFile(harness.Path("docs", "examples", "tiers.yaml"))))
	s.Apply(`{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: prod}, spec: {namespaceSelector: {matchLabels: {env: prod}},
  resources: [manifest: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {a: "hunter2 ${ns.annotations['example.com/owner']}"}}]}}
---
{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: infra}, spec: {match: "ns.name.startsWith('infra-')", external: true}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {nsonboard.dev/enabled: 'true', example.com/size: huge}}}`)
	tenant := s.User("tenant", `[{apiGroups: [""], resources: [namespaces], resourceNames: [shop], verbs: [get]}]`)
	as := func(args ...string) harness.Result { return run(t, harness.Command{Args: args, Env: tenant.Env()}) }
	exits(t, as("explain"), 2, "takes the role nsonboard-explain")

	s.Grant(s.Name("tenant"), `[{apiGroups: [""], resources: [configmaps], resourceNames: [nsonboard-explain], verbs: [get]}]`)
	s.WaitPhase("shop", harness.Failed)
	summary := scenario.ConfigMap("nsonboard", "nsonboard-explain")
	s.Delete(summary)
	s.Eventually("the summary to be back", func() error { return scenario.Contains(as("explain").Stdout, "infra") })
	golden(t, "explain/all", as("explain"))
	golden(t, "explain/namespace", as("explain", "shop"))
	if text := s.Field(summary, ".data"); strings.Contains(text, "hunter2") || strings.Contains(text, "platform") {
		t.Errorf("the summary tells too much: %s", text)
	}

	s.SetLabel(scenario.Namespace("shop"), "example.com/size", "small")
	exits(t, as("status", "shop", "--wait"), 0)
	s.Server.Kill()
	s.SetLabel(scenario.Namespace("shop"), "example.com/size", "large")
	exits(t, as("status", "shop", "--wait", "--timeout=1ms"), 1, "still under way")
}

func TestAChangeWhileTheServerIsDownIsWaitedForAndToldOnce(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{})
	platform := s.PlainNamespace("platform")
	s.Apply("%s", tier(platform, "v1"))
	config := s.Component("patch", `lookups: [{name: tier, ref: {apiVersion: v1, kind: ConfigMap, namespace: `+platform+`, name: tier}}]
resources: [{mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default, labels: {tier: '${lookups.tier.data.value}'}}}}]`)
	names := teams(s, 3)
	exits(t, nsonboard(s, "status", "--wait"), 0)

	s.Server.Kill()
	s.Apply("%s", tier(platform, "v2"))
	release := s.Inject(harness.Fault{Match: harness.Match{Verbs: []string{"list"}, Resource: "configmaps", Namespace: platform}, Hang: true})
	s.Must(s.Server.Start(s.Context()))
	exits(t, nsonboard(s, "status", "--wait", "--timeout=1ms"), 1, "still under way")

	s.Inject(harness.Fault{Match: harness.Match{Verbs: harness.Writes, Resource: "serviceaccounts", Namespace: names[2]}, Hang: true, Times: 1})
	release()
	s.WaitField(scenario.Component(config), ".status.outdated.namespaces", `["`+names[2]+`"]`)
	s.Must(s.Server.Stop())
	s.WaitEvent("default", "Changed", "while nsonboard was not watching, in 2 namespaces", "metadata.labels.tier")
}
