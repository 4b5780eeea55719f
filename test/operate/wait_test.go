package operate

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestWaitFailsWhileTheServerIsDown(t *testing.T) {
	for name, args := range map[string][]string{"by its webhook": nil, "by its lease": {"--leader-elect"}} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: args}})
			_, names := fleet(s, 1)
			exits(t, nsonboard(s, "status", "--wait"), 0)

			s.Server.Kill()

			exits(t, nsonboard(s, "status"), 0, "The server is down", "1 Active")
			exits(t, nsonboard(s, "status", "--wait", "--timeout=1s"), 1, "The server is down", "1 Active")
			exits(t, nsonboard(s, "status", names[0], "--wait", "--timeout=1s"), 1, "The server is down")
		})
	}
}

func TestWaitGoesOnWhileAnotherNamespaceIsAtWork(t *testing.T) {
	s := scenario.Shared(t)
	base := s.Component("base", "namespaceSelector: {matchLabels: {base: 'yes'}}\nresources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: base}}]")
	app := s.Component("app", "dependsOn: ["+base+"]"+settings("v1"))
	release := holdWrites(s, s.Name("slow"))
	stuck, slow := s.Namespace("stuck"), s.Namespace("slow", labels.Set{"base": "yes"})
	s.WaitPart(stuck, app, harness.Pending, "WaitingForDependency")

	exits(t, nsonboard(s, "status", ours(s), "--wait", "--timeout=4s"), 1, "still under way")

	release()
	s.WaitPhase(slow, harness.Active)
	result := nsonboard(s, "status", ours(s), "--wait")
	exits(t, result, 1, "does not serve this namespace")
	if strings.Contains(result.Stderr, "still under way") {
		t.Errorf("nothing is under way, but:\n%s", result.Stderr)
	}
}

func TestStatusListsPausedParts(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 2)
	s.SetAnnotation(scenario.Namespace(names[1]), harness.PausedAnnotation, config)
	s.WaitPhase(s.Namespace("later"), harness.Active) // so the annotation has been seen

	exits(t, nsonboard(s, "status", ours(s)), 0, "Active "+config+": Paused in 1 namespace ("+names[1]+")")
	s.Delete(settingsIn(names[1]))
	s.WaitPhase(names[1], harness.Pending)
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "Pending "+config+": Paused in 1 namespace", "settings is missing")
	exits(t, nsonboard(s, "status", names[1]), 0, "ConfigMap settings (missing)")
}

func TestWaitFailsForAnEditThatASuspensionHoldsBack(t *testing.T) {
	s := scenario.Shared(t)
	config, names := fleet(s, 1)
	s.Component("config", "suspend: true"+settings("v1"))
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0, "Active "+config+": Suspended in 1 namespace")
	exits(t, nsonboard(s, "status", names[0]), 0, "Component "+config+" is suspended")

	s.Component("config", "suspend: true"+settings("v2"))
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "Attention "+config+": Suspended")

	s.Component("config", settings("v2"))
	exits(t, nsonboard(s, "status", ours(s), "--wait"), 0, "Complete")
}

func TestWaitFailsIfNoComponentSelectsTheChosenNamespaces(t *testing.T) {
	s := scenario.Shared(t)
	s.WaitPhase(s.Namespace("team"), harness.Pending)

	exits(t, nsonboard(s, "status", ours(s), "--wait"), 1, "No Component selects them")
}
