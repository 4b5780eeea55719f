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

	underWay := s.ObservedGeneration != c.object.Generation || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionReconciling) ||
		meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionStalled)
	s.ObservedGeneration, s.Namespaces = c.object.Generation, tally.Counts
	s.Failures, s.MissingRules, s.RemovalsOwed = tally.Failures(), tally.MissingRules(), c.removalsOwed()
	s.Kinds, s.RecentRemovals = c.kindsInUse(s.Kinds, w), c.guard.Recent()
	step, rolledOut := c.advance(s, now)
	ready := c.ready(&tally, cmp.Or(w.err, w.inputsErr, saveErr))
	conditions := append([]metav1.Condition{ready, rolledOut, removalsHeld}, c.progress(underWay, ready, rolledOut, removalsHeld)...)
	if c.object.Spec.HoldPods {
		conditions = append(conditions, c.gateGuaranteed())
	}
	for _, optional := range []string{v1alpha1.ConditionGateGuaranteed, v1alpha1.ConditionReconciling, v1alpha1.ConditionStalled} {
		if meta.FindStatusCondition(conditions, optional) == nil {
			meta.RemoveStatusCondition(&s.Conditions, optional)
		}
	}
	for _, condition := range conditions {
		condition.ObservedGeneration, condition.Message = c.object.Generation, cause.Message(condition.Message)
		old := meta.FindStatusCondition(s.Conditions, condition.Type)
		if old != nil && condition.Reason == ready.Reason && old.Reason == condition.Reason &&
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

// progress returns Stalled, Reconciling or neither, as kstatus reads them. UnderWay says that the
// latest spec has yet to be through its namespaces once. After that, no one tenant's comings and goings count.
func (c *component) progress(underWay bool, ready, rolledOut, removalsHeld metav1.Condition) []metav1.Condition {
	as := func(conditionType string, from metav1.Condition) []metav1.Condition {
		return []metav1.Condition{{Type: conditionType, Status: metav1.ConditionTrue, Reason: from.Reason, Message: from.Message}}
	}
	var outstanding, broken, served int
	for p := range c.parts() {
		if p.state.Phase == "" {
			continue
		}
		served++
		switch failed := p.state.Phase == v1alpha1.PhaseFailed; {
		case p.goal.action == keep || p.state.Phase == v1alpha1.PhaseActive || (p.goal.member && !c.cyclic && p.blockedByFailure()):
		case !failed || (p.goal.takesWork() && p.state.Hash != p.goal.hash):
			outstanding++
		case p.goal.member && p.state.Reason != cause.InvalidParameter && p.state.Reason != cause.Conflict: // those are the tenant's to mend
			broken++
		}
	}
	passing := []string{cause.Unavailable, cause.Timeout, marks.ReasonQueueUnavailable, marks.ReasonDeleting}
	switch {
	case ready.Status == metav1.ConditionFalse && slices.Contains(passing, ready.Reason):
		return as(v1alpha1.ConditionReconciling, ready)
	case ready.Status == metav1.ConditionFalse:
		return as(v1alpha1.ConditionStalled, ready)
	case rolledOut.Reason == marks.ReasonHalted:
		return as(v1alpha1.ConditionStalled, rolledOut)
	case removalsHeld.Status == metav1.ConditionTrue:
		return as(v1alpha1.ConditionStalled, removalsHeld)
	case rolledOut.Status != metav1.ConditionTrue:
		return as(v1alpha1.ConditionReconciling, rolledOut)
	case underWay && outstanding > 0:
		return as(v1alpha1.ConditionReconciling, metav1.Condition{Reason: "Progressing", Message: "Waiting for " + count(outstanding, "namespace")})
	case underWay && broken > 1 && broken == served:
		return as(v1alpha1.ConditionStalled, metav1.Condition{Reason: "FailsEverywhere", Message: "It fails in every namespace; status.failures says why"})
	default:
		return nil
	}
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
