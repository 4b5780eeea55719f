package install

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

func TestTheComponentSchemaTakesTheExamplesAndFindsMistakes(t *testing.T) {
	schema, err := jsonschema.NewCompiler().Compile(harness.Path("docs", "component.schema.json"))
	must(t, err)
	files, err := filepath.Glob(harness.Path("docs", "examples", "*.yaml"))
	must(t, err)
	checked := 0
	for _, file := range files {
		objects, err := harness.ParseYAML(read(t, "docs", "examples", filepath.Base(file)))
		must(t, err)
		for _, object := range objects {
			if object.GetKind() == "Component" {
				checked++
				must(t, schema.Validate(object.Object))
			}
		}
	}
	if checked < len(files) {
		t.Errorf("%d files have %d Components", len(files), checked)
	}

	const head = "apiVersion: nsonboard.dev/v1alpha1, kind: Component, "
	for text, want := range map[string]string{
		head + "metadata: {name: a}, spec: {holdPod: true}":                               "'holdPod' not allowed",
		head + "metadata: {name: a}, spec: {resources: [{copy: {kind: Secret, key: a}}]}": "'key' not allowed",
		head + "metadata: {name: a}, spec: {resources: [{mode: Once}]}":                   "must be one of 'Enforce'",
		head + "metadata: {name: a}, spec: {rollout: {waves: [{size: [1]}]}}":             "/spec/rollout/waves/0/size",
		head + "metadata: {name: A}, spec: {}":                                            "/metadata/name",
		"apiVersion: nsonboard.dev/v1, kind: Component, metadata: {name: a}, spec: {}":    "/apiVersion",
	} {
		var object any
		must(t, yaml.Unmarshal([]byte("{"+text+"}"), &object))
		must(t, scenario.Contains(fmt.Sprint(schema.Validate(object)), want))
	}
}
