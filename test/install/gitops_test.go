package install

import (
	"reflect"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

const flux = "kustomize.toolkit.fluxcd.io/"

// What these ask of each object is what test/neighbours sees Flux go by.
func TestFluxCanApplyUpgradeAndRemoveTheChart(t *testing.T) {
	const values = "\ncomponents: {a: {resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${ns.name}'}}]}}"
	for _, object := range append(render(t, everything(t)), render(t, values)...) {
		text, err := yaml.Marshal(object.Object)
		must(t, err)
		for key, value := range map[string]string{
			"substitute": map[bool]string{true: "disabled"}[strings.Contains(string(text), "${")],
			"prune":      map[string]string{"CustomResourceDefinition": "disabled"}[object.GetKind()],
			"force":      map[string]string{"Job": "enabled"}[object.GetKind()],
		} {
			if got := object.GetAnnotations()[flux+key]; value != "" && got != value {
				t.Errorf("%s %s has %s%s: %q, want %q", object.GetKind(), object.GetName(), flux, key, got, value)
			}
		}
	}

	job := func(values string) *unstructured.Unstructured { return render(t, values).only("Job")[0] }
	if before := job(values); before.GetName() != "nsonboard-components" || reflect.DeepEqual(before, job(strings.Replace(values, "ConfigMap", "Secret", 1))) {
		t.Errorf("Job %s stays the same when a Component changes, so Flux would not run it again", before.GetName())
	}
}

func TestNoHookIsClusterScoped(t *testing.T) {
	for _, object := range render(t, everything(t)) {
		if object.GetAnnotations()["helm.sh/hook"] != "" && object.GetNamespace() == "" {
			t.Errorf("Argo CD before 3.4 would wait for ever on %s %s", object.GetKind(), object.GetName())
		}
	}
}
