//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/client-go/kubernetes"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var lease = scenario.Ref{APIVersion: "coordination.k8s.io/v1", Kind: "Lease", Namespace: home, Name: "nsonboard"}

func failover(c cluster) {
	c.pipe(c.manifest("nats.yaml", ""), "apply")
	c.Kubectl("wait", "pod/nats", "-n", home, "--for", "condition=Ready", "--timeout", patience.String())
	c.helm(withValues("upgrade", home, *chart, "--set", "replicas=2",
		"--set", "nats.url=tls://nats.nsonboard.svc:4222", "--set", "nats.auth.type=token,nats.auth.secretName=nats-token",
		"--set", "nats.tls.caSecretName=nats-client,nats.tls.clientSecretName=nats-client")...)
	pods := c.servers(2)
	for _, pod := range pods {
		c.admitsItself(pod)
	}
	c.onboard("external")

	leader := c.leader()
	if !slices.Contains(pods, leader) {
		c.T.Fatalf("%s holds the lease, and is not among %v", leader, pods)
	}
	c.whileCreating("failover", func() {
		c.crash(leader)
		c.await("a new leader", func() error {
			if now := c.leader(); now == leader || now == "" {
				return fmt.Errorf("the lease's holder is %q", now)
			}
			return nil
		})
	})
	c.healthy(c.leader())
}

// leader names the pod that holds the lease.
func (c cluster) leader() string {
	c.T.Helper()
	pod, _, _ := strings.Cut(c.Field(lease, ".spec.holderIdentity"), "_")
	return pod
}

// admitsItself sends a review to one pod, past the Service.
func (c cluster) admitsItself(pod string) {
	c.T.Helper()
	namespace, err := json.Marshal(enabledNamespace("probe", "e2e-probe"))
	c.Must(err)
	review := fmt.Sprintf(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
		"uid": "1", "operation": "CREATE", "dryRun": true, "userInfo": {"username": "e2e"}, "object": %s}}`, namespace)
	clientset, err := kubernetes.NewForConfig(c.Admin.Config)
	c.Must(err)
	reply, err := clientset.CoreV1().RESTClient().Post().Namespace(home).Resource("pods").Name("https:"+pod+":9443").
		SubResource("proxy").Suffix("namespaces").SetHeader("Content-Type", "application/json").Body([]byte(review)).DoRaw(c.Context())
	c.Must(err)
	c.Must(scenario.Contains(string(reply), `"allowed":true`, `"patch":`))
}

// crash ends a pod's server with no chance to finish its work or give up the lease, and keeps the
// pod from coming back. Deleting the pod alone would shut it down in good order.
func (c cluster) crash(pod string) {
	c.T.Helper()
	c.Kubectl("debug", pod, "-n", home, "--target", "nsonboard", "--profile", "restricted", "--image", image("workload"),
		"--", "/workload", "crash")
	c.WaitField(scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: home, Name: pod},
		".status.containerStatuses[0]..terminated.exitCode", "2")
	c.Kubectl("delete", "pod", pod, "-n", home, "--wait=false")
}
