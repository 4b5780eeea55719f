package operate

import (
	"fmt"
	"runtime"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// troubled makes four namespaces: two that fail alike, one that fails otherwise, and one that is Active.
func troubled(s *scenario.Scenario) (config string, names []string) {
	s.T.Helper()
	config = s.Component("config", settings("${params.size}")+lines(
		"- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'reader-${ns.name}'}}",
		"- {mode: Patch, manifest: {apiVersion: v1, kind: Namespace, metadata: {labels: {billed: 'yes'}}}}",
		"parameters: [{name: size, label: size, default: small, enum: [small, large]}]"))
	account := s.Component("account", "dependsOn: ["+config+"]\nresources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}]")
	for _, base := range []string{"red", "rose"} {
		name := s.PlainNamespace(base)
		s.Apply("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings, namespace: %s}}", name)
		setEnabled(s, "true", name)
		names = append(names, name)
	}
	names = append(names, s.Namespace("sized", labels.Set{"size": "huge"}), s.Namespace("green"))
	waitAll(s, names[:3], config, harness.Failed)
	waitAll(s, names[:3], account, harness.Pending, "is Failed here")
	s.WaitPhase(names[3], harness.Active)
	return config, names
}

func TestStatus(t *testing.T) {
	s := scenario.Shared(t)
	_, names := troubled(s)
	plain := s.PlainNamespace("plain")

	for name, args := range map[string][]string{
		"fleet": {ours(s)}, "wide": {ours(s), "-o", "wide"}, "json": {"-l", "size=huge," + scenario.Label + "=" + s.ID, "-o", "json"},
		"failed": {names[0]}, "active": {names[3]}, "yaml": {names[3], "-o", "yaml"}, "not-enabled": {plain},
	} {
		golden(t, "status/"+name, nsonboard(s, append([]string{"status"}, args...)...))
	}
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "2/8 parts, 3 failed", "3 Failed, 1 Active")
	exits(t, nsonboard(s, "status", "-l", "typo="+s.ID, "--wait"), 1, "nothing to wait for")
	exits(t, nsonboard(s, "status", plain, "--wait"), 2, "has not opted in")

	tenant := s.User("tenant", fmt.Sprintf(`[{apiGroups: [""], resources: [namespaces], resourceNames: [%s], verbs: [get]}]`, names[0]))
	golden(t, "status/tenant", run(t, harness.Command{Args: []string{"status", names[0], "--kubeconfig", tenant.Kubeconfig, "--context", "local"}}))
}

func TestStatusFollowsARollout(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 4)
	s.Component("config", settings("v2")+"  readyWhen: ns.name != '"+names[1]+"' || 'ready' in self.data\nrollout: {waves: [{size: 1}]}")
	waitAll(s, names[:1], config, harness.Active)
	waitCondition(s, config, "RolledOut", "wave 2")
	exits(t, nsonboard(s, "status", ours(s), "--wait", "--timeout=1ms"), 1, "Progressing, wave 2 of 2", "work is still under way")

	watch := &harness.Process{LogFile: t.TempDir() + "/output", Command: harness.Command{
		Path: s.Server.Command.Path, Args: []string{"status", ours(s), "--watch"}, Env: s.Admin.Env(),
	}}
	s.Must(watch.Launch())
	defer watch.Kill()
	shows := func(text string) {
		s.Eventually("the bar", func() error { return scenario.Contains(watch.Output(), text) })
	}
	shows("[##################......] 3/4 parts; " + config + ": Progressing, wave 2 of 2\n")
	s.Patch(settingsIn(names[1]), "data: {ready: 'yes'}")
	shows("[########################] 4/4 parts\n")
	s.Namespace("burst")
	shows("[########################] 5/5 parts\n")
	s.Must(watch.Stop())
	shows("5 namespaces: 5 Active\n")

	s.Component("config", settings("v3")+"rollout: {waves: [{size: 1}]}")
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0, "5/5 parts")
	s.Must(have(s, "v3", names...))
	s.Component("config", settings("${ns.labels.typo}")+"rollout: {waves: [{size: 1}]}")
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "Attention "+config+": Halted", "Active*")
}

func TestColourIsOnlyForATerminal(t *testing.T) {
	s := scenario.Shared(t)
	fleet(s, 1)
	const green = "\x1b[32mActive\x1b[0m"
	onTerminal := func(env ...string) string {
		line := s.Server.Command.Path + " status " + ours(s)
		result, err := harness.Command{Path: "script", Args: scriptArgs(line), Env: append(s.Admin.Env(), env...)}.Run(t.Context())
		s.Must(err)
		return result.Stdout
	}
	s.Must(scenario.Contains(onTerminal("TERM=xterm", "NO_COLOR="), green))
	if plain := onTerminal("TERM=xterm", "NO_COLOR=1"); strings.Contains(plain, "\x1b") || !strings.Contains(plain, "Active") {
		t.Errorf("with NO_COLOR: %q", plain)
	}
}

// scriptArgs has script(1) run a line on a terminal of its own.
func scriptArgs(line string) []string {
	if runtime.GOOS == "linux" {
		return []string{"-qec", line, "/dev/null"}
	}
	return []string{"-q", "/dev/null", "sh", "-c", line}
}
