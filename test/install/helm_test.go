package install

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestMain(m *testing.M) { scenario.Main(m) }

var chartDir = harness.Path("charts", "nsonboard")

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, path ...string) string {
	t.Helper()
	text, err := os.ReadFile(harness.Path(path...))
	must(t, err)
	return string(text)
}

// write saves the text in a new file, and returns its path.
func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// helm runs with the given values and kubeconfig, which os.DevNull makes none.
func helm(t *testing.T, kubeconfig, values string, args ...string) (harness.Result, error) {
	t.Helper()
	path, err := harness.Tool("helm")
	must(t, err)
	return harness.Command{Path: path, Args: append(args, "--values", "-"), Stdin: values, Env: []string{"KUBECONFIG=" + kubeconfig}}.Run(t.Context())
}

func template(t *testing.T, values string, args ...string) (harness.Result, error) {
	t.Helper()
	return helm(t, os.DevNull, values, append([]string{"template", "nsonboard", chartDir, "-n", "nsonboard"}, args...)...)
}

// rendered is the chart's objects, hooks included.
type rendered []*unstructured.Unstructured

func render(t *testing.T, values string, args ...string) rendered {
	t.Helper()
	result, err := template(t, values, args...)
	must(t, err)
	objects, err := harness.ParseYAML(result.Stdout)
	must(t, err)
	return objects
}

func (r rendered) only(kinds ...string) rendered {
	return slices.DeleteFunc(slices.Clone(r), func(o *unstructured.Unstructured) bool { return !slices.Contains(kinds, o.GetKind()) })
}

func decode[T any](t *testing.T, object *unstructured.Unstructured) *T {
	t.Helper()
	var typed T
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &typed, true))
	return &typed
}

// find returns the object of a kind that is named nsonboard.
func find[T any](t *testing.T, objects rendered, kind string) *T {
	t.Helper()
	for _, object := range objects.only(kind) {
		if object.GetName() == "nsonboard" {
			return decode[T](t, object)
		}
	}
	t.Fatalf("the chart has no %s named nsonboard", kind)
	return nil
}

// settings is the spec of a Component that gives a namespace one ConfigMap.
const settings = "resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}]"
