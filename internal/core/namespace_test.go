package core

import (
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestAMatchIsWorkedOutOnlyForNewInputs(t *testing.T) {
	calls := 0
	s := New(Config{Matches: func(string, nsmeta.Inputs) (bool, error) {
		calls++
		return false, errors.New("too costly")
	}})
	for i, step := range []struct {
		labels map[string]string
		want   int
	}{
		{map[string]string{"team": "red"}, 1},
		{map[string]string{"team": "red", v1alpha1.LabelPhase: "Failed"}, 1},
		{map[string]string{"team": "blue", v1alpha1.LabelPhase: "Failed"}, 2},
	} {
		stored := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "a", UID: "1", Labels: step.labels}}
		s.Handle(time.Now(), NamespaceChanged{Name: "a", Stored: stored, OptedIn: true})
		if s.match("costly", s.find("a")); calls != step.want {
			t.Errorf("after step %d it was worked out %d times, want %d", i, calls, step.want)
		}
	}
}
