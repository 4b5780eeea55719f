//go:build e2e

package e2e

import (
	"errors"
	"fmt"
	"strings"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// nsonboard runs the command line until it exits with the code and prints each text.
func (c cluster) nsonboard(command string, code int, texts ...string) {
	c.T.Helper()
	c.await("nsonboard "+command, func() error {
		result, err := c.Admin.Nsonboard(c.Context(), strings.Fields(command)...)
		if result.ExitCode != code {
			return errors.Join(fmt.Errorf("exit code %d, want %d:\n%s", result.ExitCode, code, result.Stdout), err)
		}
		return scenario.Contains(result.Stdout, texts...)
	})
}

// healthy wants doctor to pass an installation that the pod leads.
func (c cluster) healthy(leader string) {
	c.T.Helper()
	c.nsonboard("doctor", 0, "ok       Registration", "ok       Webhooks", "ok       NATS",
		"Certificate: nsonboard/nsonboard is ready", "Server: "+leader+" leads")
}

// runbook follows the operations page for a Component that lacks a right.
func runbook(c cluster) {
	leader := c.servers(1)[0]
	c.healthy(leader)

	c.pipe(c.manifest("service.yaml", ""), "apply")
	name := c.Create(enabledNamespace("runbook", "e2e-runbook"))
	c.nsonboard("doctor", 1, "Component service", `resources: ["services"]`)
	c.nsonboard("status "+name, 0, "service", "MissingRights")

	// That the server takes the request off shows that the chart's rights let it.
	c.nsonboard("retry --failed", 0, name)
	c.WaitField(scenario.Namespace(name), `.metadata.annotations.nsonboard\.dev/retry`, "")

	rules := c.Field(scenario.Component("service"), ".status.missingRules")
	c.helm("upgrade", home, *chart, "--reuse-values", "--set-json", "rbac.extraRules="+rules)
	c.WaitPart(name, "service", harness.Active)
	c.healthy(leader)

	c.Delete(scenario.Component("service"))
	c.WaitGone(scenario.Component("service"), scenario.Ref{APIVersion: "v1", Kind: "Service", Namespace: name, Name: "peers"})
}
