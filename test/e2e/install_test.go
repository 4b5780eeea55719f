//go:build e2e

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func firstInstall(c cluster) {
	notes := c.helm(withValues("install", home, *chart, "--create-namespace")...)
	c.Must(scenario.Contains(notes, "kubectl wait --for=condition=Onboarded", "guardrails holds pods"))
	pod := c.servers(1)[0]
	// From here on the cluster refuses any pod of the chart that is not restricted.
	labelled := c.Kubectl("label", "namespace", home, "pod-security.kubernetes.io/enforce=restricted")
	if labelled.Stderr != "" {
		c.T.Fatal(labelled.Stderr)
	}
	c.onboard("first")

	proxy := "/api/v1/namespaces/" + home
	c.Must(scenario.Contains(c.Kubectl("get", "--raw", proxy+"/services/nsonboard:metrics/proxy/metrics").Stdout, "\nnsonboard_nats_connected 1"))
	_, err := c.Admin.Kubectl(c.Context(), "get", "--raw", proxy+"/pods/"+pod+":4222/proxy/")
	c.Refused(err, "connection refused")
}

// upgrade goes to a chart whose CRD has a renamed column. With failurePolicy Fail, a request
// that no replica answered would fail.
func upgrade(c cluster) {
	next := filepath.Join(c.T.TempDir(), "nsonboard")
	_, err := harness.Command{Path: "tar", Args: []string{"-xf", *chart, "-C", filepath.Dir(next)}}.Run(c.Context())
	c.Must(err)
	file := filepath.Join(next, "files", "crd.yaml")
	text, err := os.ReadFile(file)
	c.Must(err)
	c.Must(os.WriteFile(file, []byte(strings.Replace(string(text), "name: Age\n", "name: Since\n", 1)), 0o600))

	old := c.servers(1)[0]
	untouched := c.Unchanged(append(provisioned("e2e-first"), scenario.Namespace("e2e-first"))...)
	c.whileCreating("upgrade", func() {
		c.helm("upgrade", home, next, "--reuse-values", "--set", "podAnnotations.release=next")
		if c.servers(1)[0] == old {
			c.T.Fatal("the upgrade did not replace the pod")
		}
	})
	c.Must(scenario.Contains(c.Kubectl("get", "components").Stdout, "SINCE"))
	c.Must(untouched())
}

func badComponent(c cluster) {
	result, err := c.tryHelm("upgrade", home, *chart, "--reuse-values", "--set-json",
		`components.broken={"resources": [{"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "${params.missing +}"}}}]}`)
	c.Refused(err, "apply Component broken", "spec.resources[0].manifest.metadata.name")
	c.T.Log(result.Stderr)
	c.Must(c.Absent(scenario.Component("broken")))
}

func reinstall(c cluster) {
	objects := append(provisioned("e2e-first"), scenario.Namespace("e2e-first"))
	untouched := c.Unchanged(objects...)
	components := func() string {
		return c.Kubectl("get", "components", "-o", "jsonpath={range .items[*]}{.metadata.uid} {.metadata.generation} {end}").Stdout
	}
	before := components()

	uninstall(c)
	c.Must(untouched())
	c.nsonboard("doctor", 1, "fail     Registration", "Install the Helm chart")
	late := c.Create(enabledNamespace("late", "e2e-late"))

	c.helm(withValues("install", home, *chart)...)
	c.awaitOnboarded(late)
	c.WaitField(scenario.Component("executor"), ".metadata.finalizers[*]", "nsonboard.dev/cleanup")
	c.Consistently("the takeover to change nothing", untouched)
	if after := components(); after != before {
		c.T.Errorf("the Components' UIDs and generations were %s, and are %s", before, after)
	}
	// It has taken over if it repairs what its predecessor made.
	c.Delete(objects[0])
	c.WaitObject(objects[0])
}

// uninstall checks that the release leaves nothing but the CRD, and Components with no finalizer.
func uninstall(c cluster) {
	c.T.Helper()
	c.helm("uninstall", home)
	c.await("the release's objects to go", func() error {
		left := c.Kubectl("get", "-n", home, "-l", "app.kubernetes.io/name=nsonboard", "-o", "name",
			"mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicies,validatingadmissionpolicybindings,"+
				"clusterroles,clusterrolebindings,deployments,serviceaccounts,services").Stdout
		if left != "" {
			return fmt.Errorf("these are left: %s", left)
		}
		return nil
	})
	for _, name := range []string{"executor", "guardrails"} {
		c.Must(c.HasField(scenario.Component(name), ".metadata.finalizers", ""))
	}
}

// templateInstall starts from no CRD, uses the user's own issuer, and applies the hooks as plain objects.
func templateInstall(c cluster) {
	uninstall(c)
	c.Kubectl("delete", "crd", crd.Name, "--timeout", patience.String())
	c.Get(provisioned("e2e-first")[0])
	c.Kubectl("delete", "secrets", "nsonboard-ca", "nsonboard-tls", "-n", home)
	c.Kubectl("delete", "jobs", "--all", "-n", home)

	manifests := c.helm(withValues("template", home, *chart, "--set", "certificate.issuerRef.name=company")...)
	c.pipe(manifests, "apply", "--server-side")
	c.Kubectl("wait", "jobs/nsonboard-components", "jobs/nsonboard-uninstall", "-n", home,
		"--for", "condition=Complete", "--timeout", patience.String())
	c.Must(scenario.Contains(c.Kubectl("logs", "job/nsonboard-uninstall", "-n", home).Stdout, "still installed"))
	c.servers(1)
	c.onboard("template")
	c.Must(c.HasField(scenario.Secret(home, "nsonboard-tls"), `.data.ca\.crt`, c.Field(scenario.Secret(home, "company"), `.data.tls\.crt`)))
	// No drift, or Argo CD would never call it synced.
	c.pipe(manifests, "diff", "--server-side")
}
