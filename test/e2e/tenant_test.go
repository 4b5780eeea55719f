//go:build e2e

package e2e

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func podRights(c cluster) {
	namespace := c.onboard("rights")
	want := []string{
		"GET /api/v1/namespaces/" + namespace + "/configmaps 200",
		"GET /api/v1/namespaces/" + namespace + "/secrets 403",
		"DELETE /api/v1/namespaces/" + namespace + "/configmaps/kube-root-ca.crt 403",
		"GET /api/v1/namespaces/e2e-first/configmaps 403",
		"GET /api/v1/namespaces 403",
	}
	args := []string{
		"run", "fetcher", "-n", namespace, "--image", image("workload"), "--restart", "Never",
		"--overrides", `{"spec": {"serviceAccountName": "fetcher"}}`, "--", "request",
	}
	for _, line := range want {
		args = append(args, strings.Fields(line)[:2]...)
	}
	c.Kubectl(args...)
	c.Kubectl("wait", "pod/fetcher", "-n", namespace, "--for", "jsonpath={.status.phase}=Succeeded", "--timeout", patience.String())
	if got := c.Kubectl("logs", "fetcher", "-n", namespace).Stdout; got != strings.Join(want, "\n")+"\n" {
		c.T.Errorf("the pod was answered:\n%swant:\n%s", got, strings.Join(want, "\n"))
	}
}

// redelivery makes a part fail on a ServiceAccount of the tenant's own that has the same name.
func redelivery(c cluster) {
	namespace := enabledNamespace("conflict", "e2e-conflict")
	delete(namespace.Labels, harness.EnabledLabel)
	name := c.Create(namespace)
	c.Kubectl("create", "serviceaccount", "fetcher", "-n", name)
	c.SetLabel(scenario.Namespace(name), harness.EnabledLabel, "true")
	c.WaitPart(name, "executor", harness.Failed, "Conflict", "fetcher")
	c.WaitPart(name, "guardrails", harness.Active)

	url := c.forwardNATS()
	shows := func(command string, texts ...string) {
		c.T.Helper()
		c.await("nats "+command, func() error {
			result, err := harness.NATSCLI(c.Context(), url, strings.Fields(command)...)
			if err != nil {
				return err
			}
			return scenario.Contains(result.Stdout, texts...)
		})
	}
	shows("stream subjects NSONBOARD", "nsonboard.work.executor."+name)
	shows("stream get NSONBOARD_FAILURES --last-for nsonboard.failure.executor."+name, "Conflict", "fetcher", "attempt")
	shows("consumer info NSONBOARD executor --json", `"num_redelivered": 1`)

	c.Delete(scenario.ServiceAccount(name, "fetcher"))
	c.awaitOnboarded(name)
	shows("stream info NSONBOARD_FAILURES --json", `"messages": 0`)
}

// forwardNATS returns a URL that reaches the embedded server until the test ends.
func (c cluster) forwardNATS() string {
	c.T.Helper()
	var address string
	c.Must(harness.ReserveAddresses(c.Context(), &address))
	host, port, _ := strings.Cut(address, ":")
	forward := &harness.Process{
		Command: c.command("kubectl", "port-forward", "-n", home, "deployment/nsonboard", "--address", host, port+":4222"),
		LogFile: filepath.Join(c.T.TempDir(), "port-forward.log"),
	}
	forward.Ready = func(context.Context) error { return scenario.Contains(forward.Output(), "Forwarding from") }
	c.Must(forward.Start(c.Context()))
	c.T.Cleanup(forward.Kill)
	return "nats://" + address
}

func heldDeployment(c cluster) {
	// As it usually goes: the guardrails arrive within moments.
	c.pipe(c.manifest("team.yaml", "e2e-quick"), "apply")
	c.runsGuarded("e2e-quick")

	// And when they are late, the Deployment's controller is refused until they are there.
	c.Patch(scenario.Component("guardrails"), "spec: {suspend: true}")
	c.WaitField(scenario.Component("guardrails"), ".status.observedGeneration", c.Field(scenario.Component("guardrails"), ".metadata.generation"))
	c.pipe(c.manifest("team.yaml", "e2e-held"), "apply")
	c.WaitEvent("e2e-held", "FailedCreate", "guardrails")
	if pods := c.pods("e2e-held"); len(pods) > 0 {
		c.T.Fatalf("pod %s got in before the guardrails", pods[0].Name)
	}
	c.Patch(scenario.Component("guardrails"), "spec: {suspend: null}")
	c.runsGuarded("e2e-held")
}

// runsGuarded wants the namespace's one pod to run with the default of the LimitRange, which is the
// last object of the guardrails.
func (c cluster) runsGuarded(namespace string) {
	c.T.Helper()
	c.Kubectl("rollout", "status", "deployment/app", "-n", namespace, "--timeout", patience.String())
	var limits []string
	for _, pod := range c.pods(namespace) {
		limits = append(limits, pod.Spec.Containers[0].Resources.Limits.Memory().String())
	}
	if fmt.Sprint(limits) != "[96Mi]" {
		c.T.Errorf("the pods in %s have the memory limits %v, want one with 96Mi", namespace, limits)
	}
}

func (c cluster) pods(namespace string) []corev1.Pod {
	c.T.Helper()
	var pods corev1.PodList
	c.Must(c.Admin.List(c.Context(), &pods, client.InNamespace(namespace)))
	return pods.Items
}
