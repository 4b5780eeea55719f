package core

import (
	"cmp"
	"errors"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// summarize brings a Component's status up to date.
func (c *component) summarize(s *v1alpha1.ComponentStatus) {
	removalsHeld := c.reviewRemovals()
	var t tally
	for p := range c.parts() {
		if p.status.Phase != "" {
			t.add(p, s.MissingRules)
		}
	}
	t.addRules(rulesIn(errors.Join(c.deletion.Err, c.inspected.WatchErr, c.inspected.InputsErr)))

	reconciling := meta.FindStatusCondition(s.Conditions, v1alpha1.ConditionReconciling)
	underWay := s.ObservedGeneration != c.object.Generation ||
		(reconciling != nil && reconciling.Reason != v1alpha1.ReasonInputChanged) || meta.IsStatusConditionTrue(s.Conditions, v1alpha1.ConditionStalled)
	var outdated int
	s.Outdated, outdated = c.outdated()
	s.ObservedGeneration, s.Namespaces, s.Failures, s.MissingRules = c.object.Generation, t.counts, t.failures, t.missingRules()
	s.RemovalsOwed, s.RecentRemovals, s.Kinds = c.removalsOwed(), c.guard.Recent(), c.kindsInUse(s.Kinds)
	s.UsedApprovals = c.guard.UsedApprovals()

	ready, rolledOut := c.ready(&t), c.advanceRollout(s)
	s.Revisions = c.revisionsInUse(s)
	conditions := append([]metav1.Condition{ready, rolledOut, removalsHeld}, c.progress(underWay, outdated, ready, rolledOut, removalsHeld)...)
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
		condition.LastTransitionTime = metav1.NewTime(c.now)
		// An error that only repeats itself writes nothing.
		old := meta.FindStatusCondition(s.Conditions, condition.Type)
		if old != nil && old.Reason == ready.Reason && old.Message != condition.Message && sameError(old.Message, condition.Message) {
			condition.Message = old.Message
		}
		meta.SetStatusCondition(&s.Conditions, condition)
	}
}

func (c *component) ready(t *tally) metav1.Condition {
	is := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionReady, Status: status, Reason: reason, Message: message}
	}
	const yes, no = metav1.ConditionTrue, metav1.ConditionFalse
	missing := nsmeta.MissingDependencies(&c.object.Spec, c.components)
	switch err, suspended := cmp.Or(c.deletion.Err, c.inspected.WatchErr, c.inspected.InputsErr, c.inspected.SaveErr), c.object.Spec.Suspend; {
	case c.invalid != nil:
		return is(no, v1alpha1.ReasonInvalidComponent, c.invalid.Error())
	case c.cyclic:
		return is(no, v1alpha1.ReasonInvalidComponent, "spec.dependsOn: it is part of a cycle")
	case err != nil:
		return is(no, cause.Reason(err), err.Error())
	case c.queueErr() != nil:
		return is(no, v1alpha1.ReasonQueueUnavailable, c.queueErr().Error())
	case c.deleting() && suspended:
		return is(no, v1alpha1.ReasonDeleting, "It cannot leave its namespaces while it is suspended")
	case c.deleting():
		return is(no, v1alpha1.ReasonDeleting, "It is leaving its namespaces")
	case missing != nil:
		return is(no, v1alpha1.ReasonDependencyMissing, missing.Error())
	case t.refused > 0 && t.refused == t.counts.Total:
		return is(no, v1alpha1.ReasonMissingRights, t.failures[0].Message)
	case suspended:
		return is(yes, v1alpha1.ReasonSuspended, "Suspended: nothing is written or removed")
	case c.external() && c.EmbeddedNATS:
		return is(yes, v1alpha1.ReasonEmbeddedNATS,
			"NATS is embedded, so only a subscriber on nsonboard's own host can reach it. In a cluster, an external Component takes external NATS (--nats-url).")
	case c.external():
		return is(yes, v1alpha1.ReasonExternal, "Its durable is ready for a subscriber")
	default:
		return is(yes, v1alpha1.ReasonServing, "Serving its namespaces")
	}
}

// progress returns Stalled, Reconciling or neither, as kstatus reads them. UnderWay says that the latest spec has yet to be through
// its namespaces once. After that, no one tenant's comings and goings count. Outdated is how many a change of an input is on its way to.
func (c *component) progress(underWay bool, outdated int, ready, rolledOut, removalsHeld metav1.Condition) []metav1.Condition {
	as := func(conditionType string, from metav1.Condition) []metav1.Condition {
		return []metav1.Condition{{Type: conditionType, Status: metav1.ConditionTrue, Reason: from.Reason, Message: from.Message}}
	}
	var outstanding, broken, served int
	for p := range c.parts() {
		if p.status.Phase == "" {
			continue
		}
		served++
		if outlook := p.outlook(); outlook == nsmeta.Moving || outlook == nsmeta.Stranded {
			outstanding++
		} else if p.is(v1alpha1.PhaseFailed) && p.goal.member && p.goal.action != keep {
			broken++
		}
	}
	passing := []string{v1alpha1.ReasonAPIUnavailable, v1alpha1.ReasonTimeout, v1alpha1.ReasonQueueUnavailable, v1alpha1.ReasonDeleting}
	switch {
	case ready.Status == metav1.ConditionFalse && slices.Contains(passing, ready.Reason):
		return as(v1alpha1.ConditionReconciling, ready)
	case ready.Status == metav1.ConditionFalse:
		return as(v1alpha1.ConditionStalled, ready)
	case rolledOut.Reason == v1alpha1.ReasonHalted:
		return as(v1alpha1.ConditionStalled, rolledOut)
	case removalsHeld.Status == metav1.ConditionTrue:
		return as(v1alpha1.ConditionStalled, removalsHeld)
	case rolledOut.Status != metav1.ConditionTrue:
		return as(v1alpha1.ConditionReconciling, rolledOut)
	case underWay && outstanding > 0:
		return as(v1alpha1.ConditionReconciling, metav1.Condition{Reason: v1alpha1.ReasonProgressing, Message: "Waiting for " + count(outstanding, "namespace")})
	case outdated > 0:
		return as(v1alpha1.ConditionReconciling, metav1.Condition{Reason: v1alpha1.ReasonInputChanged, Message: "A change has yet to reach " + count(outdated, "namespace")})
	case broken > 1 && broken == served && (underWay || c.anyPart(func(p *part) bool { return p.change != nil && !p.change.Own })):
		return as(v1alpha1.ConditionStalled, metav1.Condition{Reason: v1alpha1.ReasonFailsEverywhere, Message: "It fails in every namespace; status.failures says why"})
	default:
		return nil
	}
}

// removalsOwed lists the records whose namespace has left, or was replaced by another of its name.
func (c *component) removalsOwed() *v1alpha1.RemovalsOwed {
	owed := &v1alpha1.RemovalsOwed{}
	for p := range c.parts() {
		for _, record := range p.records() {
			if !record.OwesRemoval || (p.goal.member && p.namespace.inputs().UID == record.UID) {
				continue
			}
			if owed.Count++; len(owed.Sample) < sampleSize {
				owed.Sample = append(owed.Sample, v1alpha1.OwedRemoval{Namespace: p.namespace.name, Record: c.name + "." + record.UID})
			}
		}
	}
	if owed.Count == 0 {
		return nil
	}
	return owed
}

// revisionsInUse has the latest too, since the spec can be edited while nsonboard is down.
func (c *component) revisionsInUse(s *v1alpha1.ComponentStatus) (all []v1alpha1.RevisionInUse) {
	if !c.external() {
		return nil
	}
	names := sets.New(s.Revision, s.StableRevision)
	for p := range c.parts() {
		names.Insert(p.status.Hash.Revision)
	}
	for _, name := range sets.List(names) {
		if at := slices.IndexFunc(s.Revisions, func(r v1alpha1.RevisionInUse) bool { return r.Name == name }); at >= 0 {
			all = append(all, s.Revisions[at]) // a part can show a revision that is pruned
		} else if revision := c.revisions[name]; revision != nil {
			entry := v1alpha1.RevisionInUse{Name: name}
			for _, parameter := range revision.Parameters {
				entry.Parameters = append(entry.Parameters, parameter.Parameter)
			}
			all = append(all, entry)
		}
	}
	return all
}

// kindsInUse adds the kinds that are watched, and drops each that has provably no object left.
func (c *component) kindsInUse(recorded []string) []string {
	kinds := sets.New(recorded...).Insert(c.inspected.Watched...)
	if len(c.inspected.Unused) > 0 && c.inspectedLatest() && !c.anyPart(func(p *part) bool {
		// A namespace's own watches see it only once a run has worked there.
		unseen := !c.seesAll && p.goal.action != none && (!p.is(v1alpha1.PhaseActive) || p.goal.action != provision)
		return p.isBusy() || unseen
	}) {
		kinds.Delete(c.inspected.Unused...)
	}
	return sets.List(kinds)
}
