package records

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Users' clusters hold records like this, and a field that a later release dropped would lose a removal.
func TestAStoredRecordOpensWhole(t *testing.T) {
	text := strings.Join(strings.Fields(`{"component": "gitops", "namespace": "shop", "uid": "u1", "external": true,
		"calls": [{"hook": {"name": "vault", "url": "https://vault.example.com", "secretRef": {"name": "hook", "key": "k"}, "caBundle": "pem", "timeout": "5s"},
			"id": "c1", "time": "2026-01-02T03:04:05.678Z", "update": true, "leaving": true, "params": {"tier": "free"},
			"requester": "ci", "done": true, "outputs": {"role": "reader"}}],
		"targets": [{"apiVersion": "v1", "kind": "ServiceAccount", "namespace": "shop", "name": "default", "uid": "u2",
			"edits": [{"path": ["imagePullSecrets"], "value": {"name": "new"}, "entry": true, "replaced": 9007199254740993}]}]}`), "")

	record, err := decode(&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "gitops.u1"}, Data: map[string]string{"record.json": text}})
	if err != nil {
		t.Fatal(err)
	}
	if again, err := json.Marshal(record); err != nil || string(again) != text {
		t.Errorf("it is stored again as\n%s (%v), want\n%s", again, err, text)
	}
}
