package install

import (
	"context"
	"fmt"
	"path/filepath"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// applyHook runs the chart's job for the Components in the values, with the chart's rights.
func applyHook(s *scenario.Scenario, values string) (harness.Result, error) {
	s.T.Helper()
	account, err := s.ControlPlane.User(serverAccount)
	s.Must(err)
	configMap := decode[corev1.ConfigMap](s.T, render(s.T, values).only("ConfigMap")[0])
	return account.Nsonboard(s.Context(), "chart-hook", "apply", write(s.T, configMap.Data["components.yaml"]))
}

// startHook starts a job as a ServiceAccount, and returns once it has printed the text.
func startHook(s *scenario.Scenario, account, text string, args ...string) *harness.Process {
	s.T.Helper()
	user, err := s.ControlPlane.User(account)
	s.Must(err)
	job := &harness.Process{
		Command: harness.Command{Path: s.Server.Command.Path, Args: append([]string{"chart-hook"}, args...), Env: user.Env()},
		LogFile: filepath.Join(s.T.TempDir(), "job.log"),
	}
	job.Ready = func(context.Context) error { return scenario.Contains(job.Output(), text) }
	s.Must(job.Start(s.Context()))
	s.T.Cleanup(job.Kill)
	return job
}

func TestChartJobs(t *testing.T) {
	s := scenario.Private(t, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true})
	const spec = "{resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}]}"
	good := fmt.Sprintf(spec, "a")

	s.Run("apply waits for the CRD and for its rights", func(s *scenario.Scenario) {
		job := startHook(s, serverAccount, "Waiting: ", "apply", write(s.T, "first: "+good))
		s.Must(s.Server.Start(s.Context()))
		s.Eventually("a refusal", func() error { return scenario.Contains(job.Output(), "forbidden") })
		applyRights(s, "components: {first: "+good+"}")
		s.WaitField(scenario.Component("first"), ".metadata.finalizers[*]", "nsonboard.dev/cleanup")
	})

	s.Run("apply names each bad Component, and applies the rest", func(s *scenario.Scenario) {
		values := fmt.Sprintf("components: {expression: %s, field: {holdPod: true}, good: %s}", fmt.Sprintf(spec, "'${(}'"), good)
		applyRights(s, values)
		_, err := applyHook(s, values)
		s.Refused(err, "apply Component expression", "spec.resources[0].manifest.metadata.name", "apply Component field", "holdPod")
		s.WaitField(scenario.Component("good"), ".metadata.finalizers[*]", "nsonboard.dev/cleanup")
	})

	s.Run("release waits for the server, and takes only its own finalizer", func(s *scenario.Scenario) {
		s.Patch(scenario.Component("good"), "metadata: {finalizers: [nsonboard.dev/cleanup, example.com/other]}")
		s.Must(s.Server.Stop())
		s.Delete(scenario.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: "ValidatingWebhookConfiguration", Name: "nsonboard"})
		s.Delete(scenario.Component("first"))
		s.WaitObject(scenario.ServiceAccount("nsonboard", "default"))
		s.Kubectl("run", "server", "-n", "nsonboard", "--image", "nsonboard", "--labels", "app.kubernetes.io/name=nsonboard,app.kubernetes.io/component=server")

		startHook(s, serverAccount+"-uninstall", "pod server has not ended", "release", "nsonboard")
		s.Get(scenario.Component("first"))
		s.Kubectl("delete", "pod", "server", "-n", "nsonboard")
		s.WaitGone(scenario.Component("first"))
		s.WaitField(scenario.Component("good"), ".metadata.finalizers[*]", "example.com/other")
		const rbac = "rbac.authorization.k8s.io/v1"
		s.WaitGone(scenario.Ref{APIVersion: rbac, Kind: "ClusterRole", Name: "nsonboard-uninstall"}, scenario.Ref{APIVersion: rbac, Kind: "ClusterRoleBinding", Name: "nsonboard-uninstall"})
	})
}
