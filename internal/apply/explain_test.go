package apply

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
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

func TestNamespaceGoneIsAboutThatNamespaceAlone(t *testing.T) {
	terminating := func(name string) error {
		err := apierrors.NewForbidden(corev1.Resource("configmaps"), "settings", errors.New("it is being terminated"))
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: "namespace " + name + " is being terminated"}}
		return err
	}
	for title, c := range map[string]struct {
		err  error
		want bool
	}{
		"terminating":               {terminating("team"), true},
		"missing, and wrapped":      {fmt.Errorf("apply: %w", apierrors.NewNotFound(corev1.Resource("namespaces"), "team")), true},
		"a longer name terminating": {terminating("team-b"), false},
		"another one missing":       {apierrors.NewNotFound(corev1.Resource("namespaces"), "other"), false},
		"an object of its name":     {apierrors.NewNotFound(corev1.Resource("configmaps"), "team"), false},
		"no details":                {apierrors.NewBadRequest("team"), false},
		"no error":                  {nil, false},
	} {
		if got := NamespaceGone(c.err, "team"); got != c.want {
			t.Errorf("%s: got %t, want %t", title, got, c.want)
		}
	}
}
