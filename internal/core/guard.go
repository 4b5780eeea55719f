package core

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// tellGuard tells the removal guard of a part's new goal. A namespace's own deletion is no removal to guard.
func (p *part) tellGuard(old goal) {
	c, g, name := p.component, p.goal, p.namespace.name
	served := func(g goal) bool { return g.action > none && !g.gone }
	if served(old) {
		c.guard.Served--
	}
	if served(g) {
		c.guard.Served++
	}
	// A run tells what it would really destroy. No run will for a subscriber.
	switch wasHeld := old.action == undecided && p.isHeld(); {
	case served(g) && !c.orphans() && (wasHeld || (c.external() && g.leaving() && g.action != keep)):
		c.guard.Leaves(name)
	case g.member && old.leaving():
		c.guard.Stays(name)
	default:
		c.guard.Done(name, !g.member, c.now)
	}
	c.statusChanged()
}

func (c *component) admitRemoval(namespace string) bool {
	admitted := c.guard.Admit(namespace, c.now)
	if !admitted {
		c.statusChanged()
	}
	return admitted
}

// RemovalsDue stores the guard's count, and the approval's use. That comes before a removal, or a crash would lose it.
type RemovalsDue struct{ Component string }

func (e RemovalsDue) answer(s *State) *ComponentUpdate {
	return s.update(e.Component, true, func(c *component, object *v1alpha1.Component) {
		object.Status.RecentRemovals = c.guard.Recent()
		object.Status.UsedApprovals = c.guard.UsedApprovals()
	})
}

// reviewRemovals lets held parts go on once they may, and returns the guard's condition.
func (c *component) reviewRemovals() metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionRemovalsHeld, Status: status, Reason: reason, Message: message}
	}
	c.guard.Review(c.now)
	c.weighLosses()
	for p := range c.parts() {
		if p.goal.takesWork() && p.isHeld() && c.guard.Held() == 0 && !p.dataHeld() {
			p.showOutstanding()
			p.request(Demand{Background, queue.TriggerComponent})
		}
	}
	if held := c.held(); held > 0 {
		losing, served := c.guard.Counts()
		if c.guard.Held() == 0 {
			losing, served = 0, c.guard.Served
		}
		undo := "undo the change of label, selector, spec, lookup or source"
		if c.deleting() {
			undo = removals.HowToKeep
		}
		return condition(metav1.ConditionTrue, v1alpha1.ReasonTooManyRemovals, fmt.Sprintf(
			"%d of %d namespaces would lose objects of this Component, and %d wait for approval. To go on, %s. To keep them, %s.",
			losing+held-c.guard.Held(), served, held, removals.HowToApprove(c.name), undo))
	}
	if c.anyPart(func(p *part) bool { return p.goal.reason == v1alpha1.ReasonWaitingForNamespace }) {
		return condition(metav1.ConditionTrue, v1alpha1.ReasonWaitingForNamespace,
			"Records were restored without their namespaces, which status.removalsOwed lists. Restore those too or, to offboard them, "+removals.HowToApprove(c.name)+".")
	}
	return condition(metav1.ConditionFalse, v1alpha1.ReasonWithinLimit, "No removal waits for approval")
}

// held counts the namespaces that wait for an approval.
func (c *component) held() int {
	held := c.guard.Held()
	for p := range c.parts() {
		if p.dataHeld() && (c.guard.Held() == 0 || !c.guard.Waits(p.namespace.name)) {
			held++
		}
	}
	return held
}

// spendApproval is Guard.SpendApproval. An approval outlasts the time that its change takes to reach every part.
func (c *component) spendApproval() (again time.Duration) {
	if approvalOf(c.object) == "" {
		return 0
	}
	return c.guard.SpendApproval(c.surveyedUntil())
}

// yetToLose reports whether the part's removal could still be undone with no harm done.
func (p *part) yetToLose() bool {
	unknown := p.goal.action == wait || !p.unsurveyed.IsZero()
	return p.goal.leaving() && !p.goal.gone && (unknown || p.component.guard.Waits(p.namespace.name))
}
