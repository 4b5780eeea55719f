package records

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/render"
)

// A record that is read is the one that its name says, and nothing in it makes its readers panic.
func FuzzDecode(f *testing.F) {
	const own = `{"component": "c", "namespace": "shop", "uid": "1"`
	for _, seed := range []string{
		"", "null", "[]", own + "}", `{"component": "d", "uid": "1"}`, own + `, "elsewhere": ["", "/", "Role.rbac/a/b/c"]}`,
		own + `, "calls": [null, {}], "targets": [{"apiVersion": "a/b/c", "edits": [{"path": ["data", "a"], "value": 1}]}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data string) {
		record, err := decode(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c.1"}, Data: map[string]string{dataKey: data}})
		if err != nil {
			return
		}
		if summary := record.Summary(); record.Component+"."+summary.UID != "c.1" {
			t.Errorf("it is read as the record of %s for %s", record.Component, summary.UID)
		}
		for _, key := range record.Elsewhere {
			if ref := render.ParseRef(key); render.ParseRef(ref.Key()).Name != ref.Name {
				t.Errorf("%q is read as %v, and written as %q", key, ref, ref.Key())
			}
		}
	})
}
