//go:build e2e

package e2e

import (
	"testing"
)

// The steps are one release's life, so each starts from where the one before ended.
func TestChart(t *testing.T) {
	c := connect(t)
	for _, step := range []struct {
		name string
		run  func(cluster)
	}{
		{"a first install applies its Components", firstInstall},
		{"a pod has just the granted rights", podRights},
		{"the NATS CLI shows a redelivery", redelivery},
		{"the command line finds a missing right", runbook},
		{"a Deployment gets no pod before its guardrails", heldDeployment},
		{"a renewal fails no admission", renewal},
		{"an upgrade loses no namespace and changes the CRD", upgrade},
		{"a bad Component fails the upgrade and says why", badComponent},
		{"two replicas outlive their leader", failover},
		{"a new install takes over from an uninstalled one", reinstall},
		{"helm template installs too", templateInstall},
	} {
		if !t.Run(step.name, func(t *testing.T) { step.run(c.in(t)) }) {
			c.describe()
			return
		}
	}
}
