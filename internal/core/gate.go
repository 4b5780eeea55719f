package core

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// gateOpenFor is how long the label says open. A pod that was on its way in
// when the gate opened needs the webhook still, and the API server's wait
// for a default ServiceAccount alone can keep one on its way for two seconds.
const gateOpenFor = 5 * time.Second

// gate returns what the gate label should be.
func (ns *namespace) gate(now time.Time) string {
	switch stored := ns.label(v1alpha1.LabelGate); {
	case ns.opensGate():
		return v1alpha1.GateOpen
	case nsmeta.GateHolds(stored) && ns.restoringUntil(now) != "":
		return v1alpha1.GateRestoring
	case nsmeta.GateHolds(stored):
		return v1alpha1.GateClosed
	case stored == v1alpha1.GateOpen && ns.enabled && now.Sub(ns.gateOpened) < gateOpenFor:
		return stored
	default:
		return ""
	}
}

// timeGate starts the wait after which an open gate's label is taken off.
func (s *State) timeGate(ns *namespace) {
	if ns.gateOpened.IsZero() && ns.enabled && ns.label(v1alpha1.LabelGate) == v1alpha1.GateOpen {
		ns.gateOpened = s.now
		s.emit(Timer{gateOpenFor, gateTimedOut{ns.name}})
	}
}

type gateTimedOut struct{ namespace string }

func (e gateTimedOut) apply(s *State) { s.emit(ScheduleStatus{Namespace: e.namespace}) }

func (ns *namespace) gateClosed() bool {
	return ns.enabled && nsmeta.GateHolds(ns.label(v1alpha1.LabelGate))
}

// opensGate reports whether the gate is closed and every part that holds pods has its objects.
func (ns *namespace) opensGate() bool {
	return ns.gateClosed() && !ns.anyPart(func(p *part) bool { return p.holdsPods() && !p.status.Provides() })
}

func (p *part) holdsPods() bool {
	return p.component.object.Spec.HoldPods && p.goal.member && p.goal.action != none
}

// missedGate reports whether the part would have held the namespace's pods, had admission seen it opt in.
func (p *part) missedGate() bool {
	ns := p.namespace
	return p.holdsPods() && (ns.stamp != nil || ns.justRestored()) && ns.label(v1alpha1.LabelGate) == "" &&
		!ns.stored.CreationTimestamp.Before(&p.component.object.CreationTimestamp)
}

func (c *component) gateGuaranteed() metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionGateGuaranteed, Status: metav1.ConditionTrue}
	switch {
	case c.AdmissionFailsClosed:
		condition.Reason, condition.Message = v1alpha1.ReasonWebhookFailsClosed, "No namespace can opt in unseen by the webhook"
	case c.inspected.GatePolicy:
		condition.Reason, condition.Message = v1alpha1.ReasonAdmissionPolicy, "The API server closes the gate by itself, with MutatingAdmissionPolicy "+gate.PolicyName
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, v1alpha1.ReasonWebhookFailsOpen, gate.Warning
	}
	return condition
}
