package operate

import (
	"strings"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
)

func TestRenderLeavesOutWhatIsExcluded(t *testing.T) {
	var documents []string
	for _, name := range []string{"ci-1", "ci-10", "kube-mine", "kube-system", "nsonboard"} {
		documents = append(documents, "{apiVersion: v1, kind: Namespace, metadata: {name: "+name+", labels: {nsonboard.dev/enabled: 'true'}}}")
	}
	documents = append(documents, "{apiVersion: nsonboard.dev/v1alpha1, kind: Component, metadata: {name: a}, spec: {resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}]}}")
	files := "---\n" + strings.Join(documents, "\n---\n")
	for flag, want := range map[string]string{
		"--selector=":    "nothing: kube-mine, kube-system, nsonboard\n",
		"--exclude=":     "nothing: kube-system, nsonboard\n",
		"--exclude=ci-?": "nothing: ci-1, kube-system, nsonboard\n",
	} {
		exits(t, run(t, harness.Command{Args: []string{"render", "-f", "-", flag}, Stdin: files}), 0, want)
	}
}

func TestABadGlobIsRefused(t *testing.T) {
	for _, glob := range []string{"[", "Kube-*", "kube-.*", "a,,b"} {
		exits(t, run(t, harness.Command{Args: []string{"render", "-f", "-", "--exclude", glob}}), 2, "--exclude", "is no glob")
	}
	exits(t, run(t, harness.Command{Args: []string{"serve", "--kubeconfig", t.TempDir(), "--exclude", "["}}), 1, `--exclude: "[" is no glob`)
}
