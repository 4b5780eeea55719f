package objects

import (
	"fmt"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestOpenShiftsPullSecretStaysOnAnEnforcedAccount(t *testing.T) {
	s := scenario.Shared(t)
	spec := func(secret string) string {
		return resources(manifest("ServiceAccount", "app", "imagePullSecrets: [name: "+secret+"]"))
	}
	s.Component("config", spec("registry"))
	name := active(s, "shop")
	account := scenario.ServiceAccount(name, "app")
	const names, platforms = ".imagePullSecrets[*].name", "app-dockercfg-x7k2p"
	// As OpenShift's controller does, by an update.
	add := func(secret string) {
		s.Kubectl("patch", "serviceaccount", "-n", name, "app", "--type=json", "--field-manager="+secret,
			"-p", fmt.Sprintf(`[{"op": "add", "path": "/imagePullSecrets/-", "value": {"name": %q}}]`, secret))
	}

	add(platforms)
	s.Consistently("both entries", func() error { return s.HasField(account, names, "registry "+platforms) })
	if events := s.Events(name, "Repaired"); len(events) > 0 {
		t.Errorf("it counts as a repair: %s", events[0].Message)
	}
	for _, command := range [][]string{{"audit", name}, {"plan"}} {
		if result := run(s, "config", spec("registry"), command...); result.ExitCode != 0 {
			t.Errorf("%s finds a difference:\n%s", command, result.Stdout)
		}
	}

	add("tenants")
	s.WaitField(account, names, "registry "+platforms)
	for _, secret := range []string{"second", "third"} {
		edit(s, spec(secret), name)
		s.Must(s.HasField(account, names, secret+" "+platforms))
	}
}
