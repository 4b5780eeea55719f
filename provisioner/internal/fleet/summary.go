package fleet

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/rollout"
	"github.com/nsonboard/nsonboard/provisioner/internal/status"
)

// summarize brings a Component's status up to date, and returns the rollout's step that it tells of.
func (c *component) summarize(s *v1alpha1.ComponentStatus, w watched, saveErr error) rollout.Step {
	now := time.Now()
	removalsHeld := c.reviewRemovals(now)
	var tally status.Tally
	backlog := 0
	for p := range c.parts() {
		if p.state.Phase != "" {
			tally.Add(p.namespace.name, p.state)
		}
		if p.inProgress() || p.state.Phase == v1alpha1.PhaseFailed {
			backlog++
		}
	}
	metrics.Backlog.WithLabelValues(c.name).Set(float64(backlog))
	if err := errors.Join(w.err, w.inputsErr); err != nil {
		tally.AddRules(err.Error())
	}

	s.ObservedGeneration, s.Namespaces = c.object.Generation, tally.Counts
	s.Failures, s.MissingRules, s.RemovalsOwed = tally.Failures(), tally.MissingRules(), c.removalsOwed()
	s.Kinds, s.RecentRemovals = c.kindsInUse(s.Kinds, w), c.guard.Recent()
	step, rolledOut := c.advance(s, now)
	conditions := []metav1.Condition{c.ready(&tally, cmp.Or(w.err, w.inputsErr, saveErr)), rolledOut, removalsHeld}
	if c.object.Spec.HoldPods {
		conditions = append(conditions, c.gateGuaranteed())
	} else {
		meta.RemoveStatusCondition(&s.Conditions, v1alpha1.ConditionGateGuaranteed)
	}
	for _, condition := range conditions {
		condition.ObservedGeneration, condition.Message = c.object.Generation, cause.Message(condition.Message)
		old := meta.FindStatusCondition(s.Conditions, condition.Type)
		if old != nil && condition.Type == v1alpha1.ConditionReady && old.Reason == condition.Reason &&
			old.ObservedGeneration == condition.ObservedGeneration && sameError(old.Message, condition.Message) {
			continue
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
	return step
}

func (c *component) ready(tally *status.Tally, setUpErr error) metav1.Condition {
	notReady := func(reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	deleting := c.object.DeletionTimestamp != nil
	switch {
	case c.invalid != nil:
		return notReady(cause.InvalidComponent, c.invalid.Error())
	case c.cyclic:
		return notReady(cause.InvalidComponent, "spec.dependsOn: it is part of a cycle")
	case setUpErr != nil:
		return notReady(cause.Reason(setUpErr), setUpErr.Error())
	case c.queueErr() != nil:
		return notReady(marks.ReasonQueueUnavailable, c.queueErr().Error())
	case deleting && c.object.Spec.Suspend:
		return notReady(marks.ReasonDeleting, "It cannot leave its namespaces while it is suspended")
	case deleting:
		return notReady(marks.ReasonDeleting, "It is leaving its namespaces")
	case tally.Refused > 0 && tally.Refused == tally.Counts.Total:
		return notReady(cause.MissingRights, tally.Failures()[0].Message)
	}

	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Serving", Message: "Serving its namespaces"}
	switch {
	case c.object.Spec.Suspend:
		ready.Reason, ready.Message = marks.ReasonSuspended, "Suspended: nothing is written or removed"
	case c.external() && c.EmbeddedNATS:
		ready.Reason = marks.ReasonEmbeddedNATS
		ready.Message = "NATS is embedded, so only a subscriber on nsonboard's own host can reach it. In a cluster, an external Component takes external NATS (--nats-url)."
	case c.external():
		ready.Reason, ready.Message = "External", "Its durable is ready for a subscriber"
	}
	return ready
}

func (c *component) gateGuaranteed() metav1.Condition {
	if c.AdmissionFailsClosed {
		return metav1.Condition{
			Type: v1alpha1.ConditionGateGuaranteed, Status: metav1.ConditionTrue, Reason: "WebhookFailsClosed",
			Message: "No namespace can opt in unseen by the webhook",
		}
	}
	return metav1.Condition{Type: v1alpha1.ConditionGateGuaranteed, Status: metav1.ConditionFalse, Reason: "WebhookFailsOpen", Message: marks.GateWarning}
}

// removalsOwed lists the records whose namespace has left, or was replaced by another of its name.
func (c *component) removalsOwed() *v1alpha1.RemovalsOwed {
	owed := &v1alpha1.RemovalsOwed{}
	for _, record := range c.records.All() {
		if record.Component != c.name || !record.OwesRemoval() {
			continue
		}
		if p := c.partIn(record.Namespace); p == nil || !p.goal.member || p.namespace.inputs().UID != record.UID {
			owed.Count++
			owed.Sample = append(owed.Sample, v1alpha1.OwedRemoval{Namespace: record.Namespace, Record: record.Name()})
		}
	}
	if owed.Count == 0 {
		return nil
	}
	slices.SortFunc(owed.Sample, func(a, b v1alpha1.OwedRemoval) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Record, b.Record))
	})
	owed.Sample = slices.Clone(owed.Sample[:min(len(owed.Sample), status.SampleSize)])
	return owed
}

// announceComponent sets the metrics, and logs and records an Event for each condition that has turned bad.
func (c *component) announceComponent(before, after *v1alpha1.ComponentStatus) {
	if c.components[c.name] != c {
		return
	}
	trouble := func(s *v1alpha1.ComponentStatus, conditionType string) *metav1.Condition {
		found := meta.FindStatusCondition(s.Conditions, conditionType)
		bad := found != nil && map[string]bool{
			v1alpha1.ConditionReady:        found.Status == metav1.ConditionFalse && found.Reason != marks.ReasonDeleting,
			v1alpha1.ConditionRolledOut:    found.Reason == marks.ReasonHalted,
			v1alpha1.ConditionRemovalsHeld: found.Status == metav1.ConditionTrue,
		}[conditionType]
		if !bad {
			return nil
		}
		return found
	}
	for conditionType, event := range map[string]string{
		v1alpha1.ConditionReady: "NotReady", v1alpha1.ConditionRolledOut: "RolloutHalted", v1alpha1.ConditionRemovalsHeld: "RemovalsHeld",
	} {
		if now, old := trouble(after, conditionType), trouble(before, conditionType); now != nil && (old == nil || old.Reason != now.Reason) {
			c.log.Warn(fmt.Sprintf("Component needs attention: %s", event), zap.String("reason", now.Reason), zap.String("error", now.Message))
			c.Events.Event(c.object, corev1.EventTypeWarning, event, now.Message)
		}
	}
	if before.Rollout != nil && after.Rollout == nil {
		c.Events.Event(c.object, corev1.EventTypeNormal, "RolledOut", "Every namespace gets revision "+after.Revision)
	}
	flag := map[bool]float64{true: 1}
	metrics.ComponentReady.WithLabelValues(c.name).Set(flag[trouble(after, v1alpha1.ConditionReady) == nil])
	metrics.RolloutHalted.WithLabelValues(c.name).Set(flag[trouble(after, v1alpha1.ConditionRolledOut) != nil])
	metrics.RemovalsHeld.WithLabelValues(c.name).Set(float64(c.guard.Held()))
}
