package fleet

import (
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
)

// gateOpenFor is how long the label says open. A pod that was on its way in
// when the gate opened needs the webhook still, and the API server's wait
// for a default ServiceAccount alone can keep one on its way for two seconds.
const gateOpenFor = 5 * time.Second

// gate returns what the gate label should be.
func (ns *namespace) gate() string {
	switch stored := ns.stored.Labels[v1alpha1.LabelGate]; {
	case ns.opensGate():
		return v1alpha1.GateOpen
	case stored == v1alpha1.GateClosed, stored == v1alpha1.GateOpen && ns.enabled && !ns.gateDone:
		return stored
	default:
		return ""
	}
}

// timeGate starts the wait after which an open gate's label is taken off.
func (f *Fleet) timeGate(ns *namespace) {
	if ns.gateTimer != nil || !ns.enabled || ns.stored.Labels[v1alpha1.LabelGate] != v1alpha1.GateOpen {
		return
	}
	uid := ns.stored.UID
	ns.gateTimer = time.AfterFunc(gateOpenFor, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		if ns.stored != nil && ns.stored.UID == uid {
			ns.gateDone = true
			f.writeStatusSoon(ns.name, feed.Fleet, 0)
		}
	})
}

// opensGate reports whether the gate is closed and every part that holds pods is Active.
func (ns *namespace) opensGate() bool {
	return ns.enabled && ns.stored.Labels[v1alpha1.LabelGate] == v1alpha1.GateClosed &&
		!slices.ContainsFunc(ns.parts, func(p *part) bool { return p.holdsPods() && p.state.Phase != v1alpha1.PhaseActive })
}

func (p *part) holdsPods() bool {
	return p.component.object.Spec.HoldPods && p.goal.member && p.goal.action != none
}

// missedGate names a Component that would have held the namespace's pods, had the webhook seen it opt in.
func (ns *namespace) missedGate() string {
	for _, p := range ns.parts {
		if ns.stamp != nil && p.holdsPods() && !ns.stored.CreationTimestamp.Before(&p.component.object.CreationTimestamp) {
			return p.component.name
		}
	}
	return ""
}
