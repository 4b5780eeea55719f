package subscription

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func viewOf(phase v1alpha1.Phase, reason string) view {
	return view{
		component: &v1alpha1.Component{}, part: nsmeta.Part{Phase: phase, Reason: reason},
		ns: &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{UID: "current", ResourceVersion: "10"}},
	}
}

func TestAMessageWaitsOnlyForAWatchThatLags(t *testing.T) {
	active := viewOf(v1alpha1.PhaseActive, v1alpha1.ReasonProvisioned)
	for title, c := range map[string]struct {
		view view
		work queue.Work
		want bool
	}{
		"a namespace yet to be seen":     {view{}, queue.Work{Action: queue.Provision}, true},
		"the removal of one that's gone": {view{}, queue.Work{Action: queue.Remove}, false},
		"a newer version":                {active, queue.Work{ResourceVersion: "11"}, true},
		"the same version":               {active, queue.Work{ResourceVersion: "10"}, false},
		"an older version, fewer digits": {active, queue.Work{ResourceVersion: "9"}, false},
		"a version that is no number":    {active, queue.Work{ResourceVersion: "x"}, false},
		"a deletion yet to be seen":      {active, queue.Work{Action: queue.Remove, UID: "current"}, true},
		"an earlier namespace's removal": {active, queue.Work{Action: queue.Remove, UID: "earlier"}, false},
	} {
		if got := c.view.behind(c.work); got != c.want {
			t.Errorf("%s: behind is %t, want %t", title, got, c.want)
		}
	}
}

func TestAMessageCountsOnlyWhileKubernetesAgrees(t *testing.T) {
	active, leaving := viewOf(v1alpha1.PhaseActive, v1alpha1.ReasonProvisioned), viewOf(v1alpha1.PhaseRemoving, v1alpha1.ReasonWaitingForSubscriber)
	orphaning := leaving
	orphaning.component = &v1alpha1.Component{Spec: v1alpha1.ComponentSpec{RemovalPolicy: v1alpha1.RemovalOrphan}}
	for title, c := range map[string]struct {
		view              view
		uid               string
		provision, remove bool
	}{
		"a part that stays":          {active, "current", true, false},
		"a part that leaves":         {leaving, "current", false, true},
		"a removal that is held":     {viewOf(v1alpha1.PhaseRemoving, v1alpha1.ReasonRemovalHeld), "current", false, false},
		"a Component that orphans":   {orphaning, "current", false, false},
		"a namespace that is gone":   {view{component: active.component}, "current", false, true},
		"a Component that is gone":   {view{ns: active.ns, part: active.part}, "current", false, false},
		"a successor that waits":     {viewOf(v1alpha1.PhasePending, v1alpha1.ReasonWaitingForSubscriber), "earlier", false, true},
		"a successor that is Active": {active, "earlier", false, false},
	} {
		for action, want := range map[queue.Action]bool{queue.Provision: c.provision, queue.Remove: c.remove} {
			if got := c.view.confirms(queue.Work{Action: action, UID: c.uid}); got != want {
				t.Errorf("%s: confirms %s is %t, want %t", title, action, got, want)
			}
		}
	}
}
