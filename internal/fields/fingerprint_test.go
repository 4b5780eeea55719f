package fields

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// account returns a ServiceAccount with our marks, whose managedFields give us some fields.
func account(t testing.TB, body, ours string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{apiVersion: v1, kind: ServiceAccount, metadata: {name: it, namespace: shop}, "+body+"}"), object); err != nil {
		t.Fatal(err)
	}
	if ours != "" {
		ownership.Marks{Component: "c", Hash: "h", For: "shop"}.Put(render.Ref{Kind: accounts, Namespace: "shop", Name: "it"}, object)
		object.SetManagedFields([]metav1.ManagedFieldsEntry{{
			Manager: ownership.FieldManager, Operation: metav1.ManagedFieldsOperationApply, APIVersion: "v1", FieldsV1: metav1.NewFieldsV1(ours),
		}})
	}
	return object
}

var accounts = schema.GroupKind{Kind: "ServiceAccount"}

const (
	manifestBody = "secrets: [{name: a}], imagePullSecrets: [{name: b}]"
	secretsField = `"f:secrets": {"k:{\"name\":\"a\"}": {}}`
	allFields    = `{"f:imagePullSecrets": {}, ` + secretsField + `}`
)

func TestOnlyOurValuesCountInTheFingerprint(t *testing.T) {
	for name, c := range map[string]struct {
		body, ours string
		intact     bool
	}{
		"as applied":               {manifestBody, allFields, true},
		"another's field":          {manifestBody + ", automountServiceAccountToken: true", allFields, true},
		"another's entry":          {"secrets: [{name: theirs}, {name: a}], imagePullSecrets: [{name: b}]", allFields, true},
		"a value under our name":   {"secrets: [{name: a}], imagePullSecrets: [{name: c}]", allFields, false},
		"an entry in a whole list": {"secrets: [{name: a}], imagePullSecrets: [{name: b}, {}]", allFields, false},
		"a field that is gone":     {"secrets: [{name: a}]", allFields, false},
		"a field that is taken":    {manifestBody, "{" + secretsField + "}", false},
		"no fields of ours":        {manifestBody, "{}", false},
	} {
		summary := Summarize(accounts, account(t, c.body, c.ours))
		if intact := Deviation(&summary, account(t, manifestBody, "")) == 0; intact != c.intact {
			t.Errorf("%s: intact is %t", name, intact)
		}
	}
}

// No managedFields make an object with a changed value pass for its manifest.
func FuzzSummarize(f *testing.F) {
	for _, seed := range []string{allFields, "{}", "[", `{"f:secrets": {"v:1": {}, "i:0": {}, "k:{}": {}}}`, `{"f:metadata": {"k:{}": {}}}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, ours string) {
		summary := Summarize(accounts, account(t, "secrets: [{name: a}], imagePullSecrets: [{name: changed}]", ours))
		if Deviation(&summary, account(t, manifestBody, "")) == 0 {
			t.Error("it passes for intact")
		}
	})
}

// The longest list that fits into an object.
func BenchmarkSummarizeALongList(b *testing.B) {
	var entries, ours []string
	for i := range 30_000 {
		entries, ours = append(entries, fmt.Sprintf("{name: s%05d}", i)), append(ours, fmt.Sprintf(`"k:{\"name\":\"s%05d\"}": {}`, i))
	}
	object := account(b, "secrets: ["+strings.Join(entries, ",")+"]", `{"f:secrets": {`+strings.Join(ours, ",")+"}}")
	for b.Loop() {
		Summarize(accounts, object)
	}
}
