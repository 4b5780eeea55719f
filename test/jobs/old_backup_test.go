package jobs

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

const (
	starter = "\n- {mode: Initial, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: starter}}}"
	account = "\n- manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: app}}"
)

func admin(user string) string {
	return "\n- manifest: {apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: " + user +
		"}, roleRef: {kind: ClusterRole, name: admin}, subjects: [{kind: User, name: " + user + "}]}"
}

func withNoSweep(t *testing.T) *scenario.Scenario {
	t.Helper()
	return scenario.Private(t, harness.StackOptions{Server: harness.ServerOptions{Args: []string{"--sweep-interval=1h"}}})
}

func TestARestoredGrantGoesThoughItsComponentHasDroppedTheKind(t *testing.T) {
	s := withNoSweep(t)
	component, name := s.Component("access", "resources:"+account+admin("bob")), active(s, "team")
	saved := lose(s, name, scenario.RoleBinding(name, "bob"), scenario.ServiceAccount(name, "app"))
	s.Component("access", "resources:"+account)
	s.WaitField(scenario.Component(component), ".status.kinds", `["ServiceAccount"]`)

	restore(s, saved[0], saved[2])
	s.WaitPart(name, component, harness.Active)
	restore(s, saved[1])

	s.WaitGone(scenario.RoleBinding(name, "bob"))
	s.WaitPhase(name, harness.Active)
}

func TestWhatABackupBringsOfAComponentThatIsGoneKeepsItsNamespaceFromBeingActive(t *testing.T) {
	s := withNoSweep(t)
	old, name := s.Component("old", "resources:"+admin("alice")+admin("bob")), active(s, "team")
	alice, bob := scenario.RoleBinding(name, "alice"), scenario.RoleBinding(name, "bob")
	saved := lose(s, name, bob)
	s.Delete(scenario.Component(old))
	s.WaitGone(scenario.Component(old))
	heir := s.Component("new", "resources:"+admin("alice"))

	restore(s, saved[0])
	s.WaitPart(name, heir, harness.Active)
	s.Must(s.HasField(scenario.Namespace(name), `.metadata.labels.nsonboard\.dev/phase`, harness.Pending))
	restore(s, saved[1])
	s.WaitPart(name, old, harness.Pending, "LeftOver", "/bob")
	endRestore(s, name)

	s.Must(s.HasField(alice, ownerPath, heir))
	s.WaitPart(name, old, harness.Pending, "LeftOver", "what it left: RoleBinding "+name+"/bob.")
	s.WaitPhase(name, harness.Pending)
	for command, want := range map[string]string{"status --wait --timeout=1s": name + "/bob", "audit": "Its Component does not exist"} {
		result, err := s.Admin.Nsonboard(s.Context(), append(strings.Fields(command), name)...)
		if result.ExitCode != 1 || !strings.Contains(result.Stdout, want) {
			t.Errorf("%s: want exit code 1 and %q, got %v:\n%s", command, want, err, result.Stdout)
		}
	}
	s.Must(s.Server.Stop())
	untouched := s.Unchanged(scenario.Namespace(name), bob)
	s.Must(s.Server.Start(s.Context()))
	active(s, "later")
	s.Consistently("a restart to change nothing", untouched)

	s.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "")
	s.WaitPhase(name, harness.Removing)
	s.Must(s.Server.Stop())
	s.Delete(bob)
	s.Must(s.Server.Start(s.Context()))
	s.WaitPhase(name, "")
}

func TestARenameHandsOverWhatIsOnlyInABackup(t *testing.T) {
	for title, recordFirst := range map[string]bool{"before the restore": false, "in the middle of it": true} {
		t.Run(title, func(t *testing.T) {
			s := scenario.Shared(t)
			hooks := newReceiver(s, reply(http.StatusOK, `{"outputs": {"role": "reader"}}`))
			spec := "hooks: [{" + hooks.hook("vault") + "}]" + keepsData + starter
			old, name := s.Component("old", spec), active(s, "team")
			s.Delete(scenario.ConfigMap(name, "starter"))
			record := recordOf(s, old, name)
			saved := lose(s, name, claimIn(name), record, scenario.ConfigMap(name, "vault"))
			s.WaitGone(record)
			if recordFirst {
				restore(s, saved[2])
				s.WaitField(scenario.Component(old), `.status.conditions[?(@.type=="RemovalsHeld")].reason`, "WaitingForNamespace")
			}
			heir := s.Component("new", spec)
			s.WaitField(scenario.Component(heir), `.status.conditions[?(@.type=="Ready")].status`, "True")
			s.Delete(scenario.Component(old))
			if recordFirst {
				s.WaitField(scenario.Component(old), `.status.conditions[?(@.type=="Ready")].reason`, "Deleting")
			} else {
				s.WaitGone(scenario.Component(old))
				restore(s, saved[2])
			}

			restore(s, saved[0], saved[3])
			s.WaitPart(name, heir, harness.Pending, "PersistentVolumeClaim", "to be restored")
			restore(s, saved[1])

			s.WaitPart(name, heir, harness.Active)
			endRestore(s, name)
			s.WaitGone(record, scenario.Component(old))
			s.WaitPhase(name, harness.Active)
			s.Must(errors.Join(hooks.saw(name, "vault:onboard vault:offboard vault:update")(), s.Absent(scenario.ConfigMap(name, "starter"))))
			equal(s, "the outputs", hooks.got(name)[2].Data.Outputs["role"], "reader")
			offboard(s, name)
			s.Must(s.HasField(scenario.Namespace(name), ".metadata.labels.mesh", ""))
		})
	}
}

func TestARestoredRecordThatNoComponentTakesOverIsToldOf(t *testing.T) {
	s := scenario.Shared(t)
	hooks := newReceiver(s, reply(http.StatusOK, ""))
	s.Component("base", "resources:"+account)
	old, name := s.Component("old", "hooks: [{"+hooks.hook("vault")+"}]"), s.Namespace("team")
	s.WaitPart(name, old, harness.Active)
	record := recordOf(s, old, name)
	saved := lose(s, name, record)
	s.Delete(scenario.Component(old))
	s.WaitGone(scenario.Component(old), record)
	restore(s, saved...)

	endRestore(s, name)

	s.WaitPart(name, old, harness.Pending, "LeftOver", record.Name)
	s.Delete(record)
	s.WaitPhase(name, harness.Active)
}

func TestAComponentThatIsRestoredLastFindsItsRecords(t *testing.T) {
	s := scenario.Shared(t)
	hooks := newReceiver(s, reply(http.StatusOK, ""))
	spec := "hooks: [{" + hooks.hook("vault") + "}]"
	component, back, lost := s.Component("outside", spec), active(s, "back"), active(s, "lost")
	records := []scenario.Ref{recordOf(s, component, back), recordOf(s, component, lost)}
	saved := append(lose(s, back, records[0]), lose(s, lost, records[1])[1])
	s.Delete(scenario.Component(component))
	s.WaitGone(append(records, scenario.Component(component))...)
	restore(s, saved[2], saved[1], saved[0])
	s.WaitPart(back, component, harness.Pending, "does not exist")

	manifest, err := yaml.Marshal(s.NewComponent("outside", spec).Object)
	s.Must(err)
	binary, err := harness.Binary()
	s.Must(err)
	plan, err := harness.Command{Path: binary, Args: []string{"plan", "-f", "-"}, Env: s.Admin.Env(), Stdin: string(manifest)}.Run(s.Context())
	if !strings.Contains(plan.Stdout, "hook vault: update") || strings.Contains(plan.Stdout, "offboard") {
		t.Errorf("want an update alone, got %v:\n%s", err, plan.Stdout)
	}
	s.Component("outside", spec)

	s.WaitPhase(back, harness.Active)
	s.Must(hooks.saw(back, "vault:onboard vault:offboard vault:update")())
	s.WaitField(scenario.Component(component), ".status.removalsOwed.sample[*].namespace", lost)
}
