package fleet

import (
	"context"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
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

func (ns *namespace) gateClosed() bool {
	return ns.enabled && ns.stored.Labels[v1alpha1.LabelGate] == v1alpha1.GateClosed
}

// opensGate reports whether the gate is closed and every part that holds pods is Active.
func (ns *namespace) opensGate() bool {
	return ns.gateClosed() && !slices.ContainsFunc(ns.parts, func(p *part) bool { return p.holdsPods() && p.state.Phase != v1alpha1.PhaseActive })
}

func (p *part) holdsPods() bool {
	return p.component.object.Spec.HoldPods && p.goal.member && p.goal.action != none
}

// missedGate names a Component that would have held the namespace's pods, had the webhook seen it opt in.
func (ns *namespace) missedGate() string {
	for _, p := range ns.parts {
		if p.holdsPods() && (ns.stamp != nil || ns.justRestored()) && ns.stored.Labels[v1alpha1.LabelGate] == "" &&
			!ns.stored.CreationTimestamp.Before(&p.component.object.CreationTimestamp) {
			return p.component.name
		}
	}
	return ""
}

// gatePolicyAge is how long it is taken on trust that the gate policy is installed, or is not.
const gatePolicyAge = 10 * time.Second

// gatePolicy is touched only by the component's sync.
type gatePolicy struct {
	installed bool
	checked   time.Time
}

func (c *component) checkGatePolicy(ctx context.Context) error {
	c.mu.Lock()
	matters := c.object.Spec.HoldPods && !c.AdmissionFailsClosed
	c.mu.Unlock()
	if !matters || time.Since(c.gatePolicy.checked) < gatePolicyAge {
		return nil
	}
	installed, err := kube.Timed(ctx, func(ctx context.Context) (bool, error) {
		return gate.PolicyInstalled(ctx, c.Kube.Discovery().RESTClient())
	})
	if err == nil {
		c.gatePolicy = gatePolicy{installed, time.Now()}
	}
	return err
}

func (c *component) gateGuaranteed() metav1.Condition {
	condition := metav1.Condition{Type: v1alpha1.ConditionGateGuaranteed, Status: metav1.ConditionTrue}
	switch {
	case c.AdmissionFailsClosed:
		condition.Reason, condition.Message = "WebhookFailsClosed", "No namespace can opt in unseen by the webhook"
	case c.gatePolicy.installed:
		condition.Reason, condition.Message = "AdmissionPolicy", "The API server closes the gate by itself, with MutatingAdmissionPolicy "+gate.PolicyName
	default:
		condition.Status, condition.Reason, condition.Message = metav1.ConditionFalse, "WebhookFailsOpen", gate.Warning
	}
	return condition
}
