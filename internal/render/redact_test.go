package render

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestRedactCutsOnlyASecretsValues(t *testing.T) {
	// In base64: "hunter2\n" and "on".
	data := map[string]any{"password": "aHVudGVyMgo=", "switch": "b24="}
	for title, c := range map[string]struct{ apiVersion, kind, text, want string }{
		"encoded":                {"v1", "Secret", "bad value aHVudGVyMgo=", "bad value [redacted]"},
		"decoded and trimmed":    {"v1", "Secret", "hunter2 is weak: hunter2", "[redacted] is weak: [redacted]"},
		"too short to tell":      {"v1", "Secret", "wrong version", "wrong version"},
		"another kind":           {"v1", "ConfigMap", "hunter2 is weak", "hunter2 is weak"},
		"another group's Secret": {"example.com/v1", "Secret", "hunter2 is weak", "hunter2 is weak"},
	} {
		original := errors.New(c.text)
		got := Redact(original, &unstructured.Unstructured{Object: map[string]any{"apiVersion": c.apiVersion, "kind": c.kind, "data": data}})
		if got.Error() != c.want || !errors.Is(got, original) {
			t.Errorf("%s: got %q, want %q around the original error", title, got, c.want)
		}
	}
}

func TestNoErrorQuotesASecretsExpression(t *testing.T) {
	const hidden = "the cause is hidden"
	for entry, want := range map[string]string{
		`stringData: {a: "${'hunter2@' + ns.labels.db}"}}`:    "manifest.stringData.a: ns.labels.db is missing",
		`stringData: {a: "hunter2@${ns.labels['a.b/c']}"}}`:   "ns.labels.* is missing",
		`stringData: {a: "${ns.labels['hunter' + '2']}"}}`:    "ns.labels.* is missing",
		`stringData: {a: "${'hunter2' + hooks.vault.role}"}}`: "hooks.vault.role is missing; a hook gives outputs",
		`stringData: {a: "${{'a': 'b'}['hunter2']}"}}`:        hidden,
		`stringData: {a: "${quantity('hunter2')}"}}`:          hidden,
		`stringData: {a: "x${dyn(['hunter2'])}"}}`:            "cannot be part of a text",
		`stringData: "${{'a': 'hunter2' + ns.labels.db}}"}`:   "ns.labels.db is missing",
		`type: a}, forEach: "['hunter2' + ns.labels.db]"`:     "forEach: ns.labels.db is missing",
		`type: a}, when: "dyn('hunter2')"`:                    "must give true or false",
		`stringData: {a: "${hunter2}"}}`:                      hidden,
		`stringData: {a: "${'a' hunter2}"}}`:                  hidden,
		`stringData: {a: "hunter2${"}}`:                       "is never closed",
		`stringData: {a: "${'hunter2' + params.none}"}}`:      `spec.parameters has no "none"`,
		`stringData: {a: "${'hunter2' + random(3)}"}}`:        RandomRule,
		`type: a}, readyWhen: "self.a == hunter2"`:            hidden,
	} {
		checked, faults := Check(component(t, "hooks: [{name: vault, url: 'https://vault.invalid', secretRef: {name: key}}]\n"+
			"resources: [{manifest: {apiVersion: v1, kind: Secret, metadata: {name: x}, "+entry+"}]"))
		var err error = faults.ToAggregate()
		if len(faults) == 0 {
			_, err = checked.Revision.Render(input(nil))
		}
		if text := fmt.Sprint(err); !strings.Contains(text, want) || strings.Contains(text, "hunter2") {
			t.Errorf("%s: got %q, want %q and no password", entry, text, want)
		}
	}
}

func TestOnlyASecretsConstantIsHiddenInAWarning(t *testing.T) {
	for kind, want := range map[string]string{"Secret": "${…} is only", "ConfigMap": "${[4815][0]} is only"} {
		manifest := `{"apiVersion": "v1", "kind": "` + kind + `", "metadata": {"name": "a"}, "data": {"pin": "pin-${[4815][0]}"}}`
		revision, errs := Compile(&v1alpha1.ComponentSpec{Resources: []v1alpha1.Resource{{Manifest: &runtime.RawExtension{Raw: []byte(manifest)}}}})
		if len(errs) > 0 {
			t.Fatal(errs)
		}
		if got := fmt.Sprint(revision.Warnings()); !strings.Contains(got, want) {
			t.Errorf("%s: the warnings are %s, want %q", kind, got, want)
		}
	}
}
