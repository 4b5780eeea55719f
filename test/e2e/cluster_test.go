//go:build e2e

package e2e

import (
	"context"
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var (
	chart    = flag.String("chart", "", "the packaged chart")
	registry = flag.String("registry", "localhost", "what the images' names start with")
	tag      = flag.String("tag", "e2e", "the images' tag")
)

const (
	// home is the name of the release and of its namespace.
	home = "nsonboard"
	// groupLabel marks the namespaces that the tests make, and says which step made them.
	groupLabel = "test.example.com/e2e"
	// patience bounds a wait. A kubelet may take 90 s to refresh a Secret.
	patience = 4 * time.Minute
)

var crd = scenario.Ref{APIVersion: "apiextensions.k8s.io/v1", Kind: "CustomResourceDefinition", Name: "components.nsonboard.dev"}

// cluster is a scenario on a cluster that the test did not start.
type cluster struct{ *scenario.Scenario }

// connect refuses a cluster that has nsonboard, as the test ends by deleting all of it.
func connect(t *testing.T) cluster {
	admin, err := harness.LoadUser(os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	c := cluster{&scenario.Scenario{T: t, Stack: &harness.Stack{ControlPlane: &harness.ControlPlane{Admin: admin}}}}
	if err := c.Absent(crd, scenario.Namespace(home)); err != nil {
		t.Fatalf("this test needs a cluster without nsonboard: %v", err)
	}
	t.Cleanup(c.removeEverything)
	return c
}

func (c cluster) in(t *testing.T) cluster {
	return cluster{&scenario.Scenario{T: t, Stack: c.Stack}}
}

func (c cluster) removeEverything() {
	const script = `set -e
kubectl delete mutatingwebhookconfigurations,validatingwebhookconfigurations,validatingadmissionpolicybindings,validatingadmissionpolicies,clusterrolebindings,clusterroles -l app.kubernetes.io/name=nsonboard
kubectl delete namespace nsonboard --ignore-not-found
kubectl delete namespaces -l ` + groupLabel + ` --wait=false
for component in $(kubectl get components.nsonboard.dev -o name); do
  kubectl patch "$component" --type merge -p '{"metadata": {"finalizers": null}}'
done
kubectl delete crd components.nsonboard.dev --ignore-not-found`
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	env := append(c.Admin.Env(), "PATH="+harness.Path(".tools", "bin")+":"+os.Getenv("PATH"))
	_, err := harness.Command{Path: "bash", Args: []string{"-c", script}, Env: env}.Run(ctx)
	c.Must(err)
}

// describe logs what helps to understand a failure.
func (c cluster) describe() {
	for _, command := range []string{
		"get components -o wide",
		"get pods,jobs,certificates -n " + home,
		"events -n " + home + " --types Warning",
		"logs -n " + home + " -l app.kubernetes.io/name=nsonboard --prefix --tail 20",
	} {
		result, err := c.Admin.Kubectl(c.Context(), strings.Fields(command)...)
		c.T.Logf("kubectl %s: %v\n%s", command, err, result.Stdout)
	}
}

func (c cluster) await(what string, check func() error) {
	c.T.Helper()
	if err := harness.Poll(c.Context(), patience, func(context.Context) error { return check() }); err != nil {
		c.T.Fatalf("waiting for %s: %v", what, err)
	}
}

func (c cluster) command(tool string, args ...string) harness.Command {
	c.T.Helper()
	path, err := harness.Tool(tool)
	c.Must(err)
	return harness.Command{Path: path, Args: args, Env: c.Admin.Env()}
}

// pipe gives kubectl the text as its file.
func (c cluster) pipe(text string, args ...string) {
	c.T.Helper()
	command := c.command("kubectl", append(args, "--filename", "-")...)
	command.Stdin = text
	_, err := command.Run(c.Context())
	c.Must(err)
}

func (c cluster) tryHelm(args ...string) (harness.Result, error) {
	return c.command("helm", append(args, "--namespace", home)...).Run(c.Context())
}

func (c cluster) helm(args ...string) string {
	c.T.Helper()
	result, err := c.tryHelm(args...)
	c.Must(err)
	return result.Stdout
}

// withValues adds the image and the test's Components to the arguments of a helm command.
func withValues(args ...string) []string {
	return append(args, "--values", testdata("values.yaml"),
		"--set", "image.repository="+*registry+"/nsonboard", "--set-string", "image.tag="+*tag)
}

func testdata(name string) string { return harness.Path("test", "e2e", "testdata", name) }

func image(program string) string { return *registry + "/" + program + ":" + *tag }

// manifest reads a file, where ${name} stands for the name and ${PROGRAM} for a program's image.
func (c cluster) manifest(file, name string) string {
	c.T.Helper()
	text, err := os.ReadFile(testdata(file))
	c.Must(err)
	return os.Expand(string(text), func(key string) string {
		if key == "name" {
			return name
		}
		return image(key)
	})
}

// servers waits until the server's pods are just so many ready ones, and admission works through
// their Service, which takes a moment longer. It returns the pods' names.
func (c cluster) servers(count int) (names []string) {
	c.T.Helper()
	c.Kubectl("rollout", "status", "deployment/nsonboard", "-n", home, "--timeout", patience.String())
	c.await("the old pods to go", func() error {
		var pods corev1.PodList
		c.Must(c.Admin.List(c.Context(), &pods, client.InNamespace(home), client.MatchingLabels{"app.kubernetes.io/component": "server"}))
		names = nil
		for _, pod := range pods.Items {
			names = append(names, pod.Name)
		}
		if len(names) != count {
			return fmt.Errorf("the pods are %v", names)
		}
		return nil
	})
	c.await("admission", func() error {
		probe := enabledNamespace("probe", "e2e-probe")
		if err := c.Admin.Create(c.Context(), probe, client.DryRunAll); err != nil {
			return err
		}
		return stamped(probe)
	})
	return names
}

// metric sums the series of a pod's metric.
func (c cluster) metric(pod, name string) (sum float64) {
	c.T.Helper()
	scrape := c.Kubectl("get", "--raw", fmt.Sprintf("/api/v1/namespaces/%s/pods/%s:8080/proxy/metrics", home, pod))
	for line := range strings.Lines(scrape.Stdout) {
		if strings.HasPrefix(line, name+" ") || strings.HasPrefix(line, name+"{") {
			var value float64
			_, err := fmt.Sscan(line[strings.LastIndex(line, " "):], &value)
			c.Must(err)
			sum += value
		}
	}
	return sum
}
