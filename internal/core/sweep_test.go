package core

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func TestALongWaitCostsAWriteOnlyWhereTheNamespaceWouldMislead(t *testing.T) {
	longAgo, soon := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	for title, c := range map[string]struct {
		phase              v1alpha1.Phase
		movedAt, settledAt time.Time
		running, want      bool
	}{
		"Pending in a line that moves":  {v1alpha1.PhasePending, longAgo, soon, false, false},
		"Pending in a line that stands": {v1alpha1.PhasePending, longAgo, longAgo, false, true},
		"Pending while its run hangs":   {v1alpha1.PhasePending, longAgo, soon, true, true},
		"Active in a line that moves":   {v1alpha1.PhaseActive, longAgo, soon, false, true},
		"Active and only just queued":   {v1alpha1.PhaseActive, soon, longAgo, false, false},
	} {
		stored := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelPhase: string(c.phase)}}}
		p := &part{
			component: &component{State: &State{now: time.Now()}, settledAt: c.settledAt}, namespace: &namespace{stored: stored}, movedAt: c.movedAt, state: map[bool]workState{true: running}[c.running],
			goal: goal{action: provision}, status: nsmeta.Part{Reason: v1alpha1.ReasonOutstanding},
		}
		if got := p.overdue(); got != c.want {
			t.Errorf("%s: overdue is %t, want %t", title, got, c.want)
		}
	}
}
