package removals

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Forecast asks a Guard about a change that is yet to be made.
type Forecast struct {
	component *v1alpha1.Component
	guard     *Guard
}

// NewForecast goes on from the removals in a Component's status.
func NewForecast(c *v1alpha1.Component) Forecast {
	guard := NewGuard(&c.Status)
	guard.held = false // which would keep removals in the count past their time
	guard.Configure(c, false, time.Time{})
	return Forecast{c, guard}
}

// Add counts a namespace, if it shows a part of the Component that has run.
func (f Forecast) Add(ns *corev1.Namespace, loses bool) {
	part := nsmeta.PartOf(ns, f.component.Name)
	neverRan := part.Reason == v1alpha1.ReasonSuspended && part.Hash == nsmeta.Hash{}
	if ns.DeletionTimestamp != nil || part.Phase == "" || neverRan {
		return
	}
	if f.guard.Served++; loses && f.component.Spec.RemovalPolicy != v1alpha1.RemovalOrphan {
		f.guard.Leaves(ns.Name)
	}
}

// Held returns how many namespaces the guard would hold for approval, and of how many.
func (f Forecast) Held(now time.Time) (held, served int) {
	if f.guard.Review(now); f.guard.tooMany() {
		held = len(f.guard.waiting)
	}
	return held, f.guard.Served
}
