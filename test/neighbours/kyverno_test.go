//go:build neighbours

package neighbours

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// startKyverno runs its admission and background controllers, and returns once they take policies.
func startKyverno(s *scenario.Scenario) {
	s.Kubectl("create", "-f", filepath.Join(filepath.Dir(tool(s, "kyverno")), "..", "crds.yaml"))
	s.WaitCRDs()
	s.Apply(`
{apiVersion: v1, kind: Namespace, metadata: {name: kyverno}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: kyverno, namespace: kyverno}, data: {resourceFilters: '[*/*,kyverno,*] [Event,*,*] [*/*,kube-*,*]'}}`)
	var env []string
	for name := range strings.FieldsSeq("KYVERNO_NAMESPACE KYVERNO_SERVICEACCOUNT_NAME KYVERNO_DEPLOYMENT KYVERNO_POD_NAME INIT_CONFIG METRICS_CONFIG") {
		env = append(env, name+"=kyverno")
	}
	port := func() string {
		var address string
		s.Must(harness.ReserveAddresses(s.Context(), &address))
		return strings.TrimPrefix(address, "127.0.0.1:")
	}
	run := func(program string, args ...string) {
		// It serves metrics even with --disableMetrics.
		start(s, "kyverno", program, "", env, append(args, "--metricsHost=127.0.0.1", "--metricsPort="+port(), "--controllerRuntimeMetricsAddress=0",
			"--kubeconfig", "--v=0", "--disableLogColor", "--enablePolicyException", "--exceptionNamespace=*", "--enableReporting=")...)
	}
	webhooks := port()
	run("kyverno", "--serverIP=127.0.0.1:"+webhooks, "--webhookServerHost=127.0.0.1", "--webhookServerPort="+webhooks,
		"--caSecretName=ca", "--tlsSecretName=tls", "--admissionReports=false", "--generateValidatingAdmissionPolicy=false",
		"--backgroundServiceAccountName=system:serviceaccount:kyverno:background-controller")
	run("background-controller")
	s.Eventually("Kyverno to register its webhooks", func() error {
		_, err := s.Admin.Kubectl(s.Context(), "get", "validatingwebhookconfigurations", "kyverno-policy-validating-webhook-cfg", "kyverno-resource-validating-webhook-cfg")
		return err
	})
	s.Eventually("Kyverno to answer", func() error {
		return s.Admin.ApplyYAML(s.Context(), fmt.Sprintf(probePolicy, "first"))
	})
}

// probePolicy gives the namespaces that have a label a ConfigMap.
const probePolicy = `{apiVersion: kyverno.io/v1, kind: ClusterPolicy, metadata: {name: probe-%s}, spec: {rules: [{name: probe,
  match: {any: [{resources: {kinds: [Namespace], selector: {matchLabels: {probe: %[1]s}}}}]},
  generate: {apiVersion: v1, kind: ConfigMap, name: probe, namespace: '{{request.name}}', data: {}}}]}}`

// waitForPolicies returns once Kyverno acts on the policies that have been applied.
func waitForPolicies(s *scenario.Scenario, name string) {
	s.Apply(probePolicy, name)
	s.Eventually("Kyverno to register its GeneratingPolicies", func() error {
		called := s.Kubectl("get", "validatingwebhookconfigurations", "-o", "jsonpath={..clientConfig.url}").Stdout
		return scenario.Contains(called, strings.Fields(s.Kubectl("get", "generatingpolicies", "-o", "jsonpath={.items[*].metadata.name}").Stdout)...)
	})
	tries := 0
	s.Eventually("Kyverno to act on its policies", func() error {
		tries++
		s.Apply("{apiVersion: v1, kind: Namespace, metadata: {name: probe-%s, labels: {probe: %[1]s, try: '%d'}}}", name, tries)
		waitForKyverno(s)
		_, err := s.Lookup(scenario.ConfigMap("probe-"+name, "probe"))
		return err
	})
	s.Kubectl("delete", "clusterpolicies", "probe-"+name, "probe-first", "--ignore-not-found")
	s.Kubectl("delete", "namespace", "probe-"+name, "--wait=false")
}

// waitForKyverno returns once it has had no work for a moment. It gives up on what fails.
func waitForKyverno(s *scenario.Scenario) {
	s.Eventually("Kyverno to finish its work", func() error {
		return harness.Hold(s.Context(), 500*time.Millisecond, func(ctx context.Context) error {
			requests := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "kyverno.io/v2", "kind": "UpdateRequestList"}}
			if err := s.Admin.List(ctx, requests); err != nil || len(requests.Items) == 0 {
				return err
			}
			return fmt.Errorf("%d are left, such as %v", len(requests.Items), requests.Items[0].Object["status"])
		})
	})
}
