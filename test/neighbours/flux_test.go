//go:build neighbours

package neighbours

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// With no kubelet the server is a process, which the chart's webhooks would not reach.
const withoutWebhooks = `
resources: [chart.yaml]
patches:
- target: {kind: .*WebhookConfiguration}
  patch: '{$patch: delete, apiVersion: v1, kind: Any, metadata: {name: any}}'`

const values = `
image: {tag: %s}
monitoring: {dashboard: {enabled: true}}
components: {account: {resources: [manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: '${ns.name}-%s'}}]}}`

func TestTheGitOpsPage(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	define(s, "cert-manager.io", "Certificate", "certificates")
	define(s, "cert-manager.io", "Issuer", "issuers")
	repo := startFlux(s)
	account, err := s.ControlPlane.User("system:serviceaccount:nsonboard:nsonboard")
	s.Must(err)
	s.Server, err = s.NewServer(s.Context(), harness.ServerOptions{As: account, NoInstall: true})
	s.Must(err)
	examples := s.Blocks("gitops.md", "Flux", "yaml")
	network := examples[1]
	deployment := scenario.Ref{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "nsonboard", Name: "nsonboard"}

	// healthy also does the kubelet's work.
	healthy := func(s *scenario.Scenario) {
		s.T.Helper()
		s.WaitObject(deployment)
		if !s.Server.Running() {
			s.Must(s.Server.Start(s.Context()))
		}
		s.Eventually("the chart to be applied", func() error {
			s.Kubectl("patch", "deployment", "-n", "nsonboard", "nsonboard", "--subresource=status", "--type=merge", "-p", fmt.Sprintf(
				`{"status": {"observedGeneration": %s, "replicas": 1, "updatedReplicas": 1, "readyReplicas": 1, "availableReplicas": 1, "conditions": [
{"type": "Available", "status": "True"}, {"type": "Progressing", "status": "True", "reason": "NewReplicaSetAvailable"}]}}`, s.Field(deployment, ".metadata.generation")))
			return repo.says(s, "nsonboard", "True")
		})
		s.Eventually("the Components to be healthy", func() error { return repo.says(s, "components", "True") })
	}
	install := func(s *scenario.Scenario) {
		// Both substitute, and give up sooner.
		s.Apply("%s", strings.ReplaceAll(strings.ReplaceAll(examples[0], "5m", "30s"), "  prune:", "  postBuild: {substitute: {cluster: east}}\n  prune:"))
		healthy(s)
	}
	var policies []scenario.Ref
	for i := range 13 {
		policies = append(policies, scenario.Ref{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy", Namespace: fmt.Sprint("team", i), Name: "default-deny"})
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: team%d, labels: {nsonboard.dev/enabled: 'true'}}}", i)
	}
	uids := func() string {
		return s.Kubectl("get", "networkpolicies", "-A", "-o", "jsonpath={.items[*].metadata.uid}").Stdout
	}

	repo.write(s, "values.yaml", fmt.Sprintf(values, "one", "a"))
	follow(s, "gitops.md", "GitOps", "REPO="+repo.dir, nil)
	repo.write(s, "nsonboard/kustomization.yaml", withoutWebhooks)
	repo.write(s, "components/network.yaml", network)
	repo.commit(s)
	install(s)
	s.Must(s.HasField(policies[12], ".metadata.labels.tenant", "team12"))
	made := uids()
	allKept := func() error {
		if now := uids(); now != made {
			return fmt.Errorf("the NetworkPolicies were %s, and are %s", made, now)
		}
		return nil
	}

	s.Run("both kinds of expression", func(s *scenario.Scenario) {
		repo.write(s, "components/both.yaml", `{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: both},
  spec: {resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: both}, data: {where: '$${ns.name} in ${cluster}'}}]}}`)
		repo.commit(s)
		healthy(s)
		s.Must(errors.Join(s.HasField(scenario.ConfigMap("team0", "both"), ".data.where", "team0 in east"),
			scenario.Contains(s.Field(scenario.ConfigMap("nsonboard", "nsonboard-components"), `.data.components\.yaml`), "${ns.name}-a")))
	})

	s.Run("an upgrade", func(s *scenario.Scenario) {
		job := scenario.Ref{APIVersion: "batch/v1", Kind: "Job", Namespace: "nsonboard", Name: "nsonboard-components"}
		for _, next := range []string{fmt.Sprintf(values, "two", "a"), fmt.Sprintf(values, "two", "b")} {
			before := s.Field(job, ".metadata.uid")
			repo.write(s, "values.yaml", next)
			follow(s, "gitops.md", "GitOps", "REPO="+repo.dir, func(command string) bool { return strings.HasPrefix(command, "helm") })
			repo.commit(s)
			healthy(s)
			if s.Field(job, ".metadata.uid") == before {
				s.T.Errorf("the Job does not run again for %s", next)
			}
		}
	})

	s.Run("a Component that conflicts everywhere", func(s *scenario.Scenario) {
		repo.write(s, "components/rival.yaml", strings.NewReplacer("name: network", "name: rival", "tenant:", "other:").Replace(network))
		repo.commit(s)
		s.Eventually("Flux to fail", func() error { return repo.says(s, "components", "False", "Component/rival", "Failed") })
		repo.write(s, "components/rival.yaml", "")
		repo.commit(s)
		healthy(s)
		s.WaitGone(scenario.Component("rival"))
		s.Must(allKept())
	})

	s.Run("a rename", func(s *scenario.Scenario) {
		network = strings.Replace(network, "name: network", "name: isolation", 1)
		repo.write(s, "components/network.yaml", network)
		repo.commit(s)
		healthy(s)
		s.WaitGone(scenario.Component("network"))
		s.Must(errors.Join(allKept(), s.HasField(policies[0], `.metadata.labels.nsonboard\.dev/component`, "isolation")))
	})

	s.Run("an approval is good once", func(s *scenario.Scenario) {
		isolation := scenario.Component("isolation")
		approved := func() string {
			return strings.Replace(network, "annotations: {", "annotations: {nsonboard.dev/approve-removals: '"+time.Now().UTC().Format(time.RFC3339)+"', ", 1)
		}
		const typo = "  namespaceSelector: {matchLabels: {typo: x}}\n"
		withApproval := approved()
		repo.write(s, "components/network.yaml", withApproval+typo)
		repo.commit(s)
		s.WaitGone(policies...)
		s.WaitField(isolation, `.metadata.annotations.nsonboard\.dev/approve-removals`, "")
		repo.write(s, "components/network.yaml", withApproval)
		repo.commit(s)
		healthy(s)
		made = uids()

		repo.write(s, "components/network.yaml", withApproval+typo)
		repo.commit(s)

		s.Eventually("Flux to fail", func() error { return repo.says(s, "components", "False", "Component/isolation") })
		s.Must(errors.Join(allKept(), s.HasField(isolation, `.status.conditions[?(@.type=="RemovalsHeld")].status`, "True")))
		repo.write(s, "components/network.yaml", network)
		repo.commit(s)
		healthy(s)
		s.Must(errors.Join(allKept(), s.HasField(policies[12], ".metadata.labels.tenant", "team12")))
	})

	s.Run("an uninstall and a reinstall", func(s *scenario.Scenario) {
		follow(s, "gitops.md", "Flux", "", nil)
		s.WaitGone(deployment, scenario.Ref{APIVersion: "rbac.authorization.k8s.io/v1", Kind: "ClusterRole", Name: "nsonboard-uninstall"})
		s.Server.Kill()
		crd := scenario.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "components.nsonboard.dev"}
		s.Must(errors.Join(s.HasField(crd, ".metadata.deletionTimestamp", ""), s.HasField(scenario.Component("isolation"), ".metadata.deletionTimestamp", "")))

		install(s)

		_, err := s.Admin.Nsonboard(s.Context(), "status", "--wait")
		s.Must(errors.Join(err, allKept()))
	})
}
