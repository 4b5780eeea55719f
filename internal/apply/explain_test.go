package apply

import (
	"errors"
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestNamespaceGoneIsAboutNoOtherObject(t *testing.T) {
	terminating := func(name string) error {
		err := apierrors.NewForbidden(corev1.Resource("configmaps"), "settings", errors.New("it is being terminated"))
		err.ErrStatus.Details.Causes = []metav1.StatusCause{{Type: corev1.NamespaceTerminatingCause, Message: "namespace " + name + " is being terminated"}}
		return err
	}
	for title, c := range map[string]struct {
		err  error
		want bool
	}{
		"terminating":           {terminating("team"), true},
		"missing, and wrapped":  {fmt.Errorf("apply: %w", apierrors.NewNotFound(corev1.Resource("namespaces"), "team")), true},
		"only the words":        {apierrors.NewForbidden(corev1.Resource("configmaps"), "a", errors.New("namespace team is being terminated")), false},
		"an object of its name": {apierrors.NewNotFound(corev1.Resource("configmaps"), "team"), false},
		"no details":            {apierrors.NewBadRequest("team"), false},
		"no error":              {nil, false},
	} {
		if got := NamespaceGone(c.err); got != c.want {
			t.Errorf("%s: got %t, want %t", title, got, c.want)
		}
	}
}
