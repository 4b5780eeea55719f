package core

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestAMatchIsWorkedOutOnlyForNewInputs(t *testing.T) {
	s := New(Config{})
	object := &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{Name: "c"}, Spec: v1alpha1.ComponentSpec{Match: "costly"}}
	s.Handle(time.Now(), ComponentChanged{Name: object.Name, Object: object, Revision: &nsmeta.Revision{ID: "one"}})
	for i, step := range []struct {
		labels map[string]string
		want   int
	}{
		{map[string]string{"team": "red"}, 1},
		{map[string]string{"team": "red", v1alpha1.LabelPhase: "Failed"}, 0},
		{map[string]string{"team": "blue", v1alpha1.LabelPhase: "Failed"}, 1},
	} {
		stored := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", Labels: step.labels}}
		event := NamespaceChanged{Name: "a", Stored: stored, OptedIn: true}
		if event.Matches = event.Unevaluated(s); len(event.Matches) != step.want {
			t.Errorf("step %d asks for %d results, want %d", i, len(event.Matches), step.want)
		}
		s.Handle(time.Now(), event)
	}
}
