package core

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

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
	switch wasHeld := old.action == undecided && p.isHeld(); {
	case served(g) && !c.orphans() && (wasHeld || (g.leaving() && g.action != keep)):
		c.guard.Leaves(name)
	case g.member && old.leaving():
		c.guard.Stays(name)
	default:
		c.guard.Done(name, !g.member, c.now)
	}
	if c.edited.Delete(name); g.action == provision && p.status.Phase != "" && p.status.Hash != g.hash {
		c.edited.Insert(name)
	}
	c.statusChanged()
}

// RemovalAsked says that a run is about to take all of a part's objects. Its answer says whether it may,
// which holds once the answer to RemovalsDue is stored.
type RemovalAsked struct {
	Key queue.Key
	// Checked are the jobs that Edited gave, and Emptied those of them that render nothing. So an edit that empties too many empties none.
	Checked, Emptied []Job
}

// Edited returns the jobs of the namespaces with objects that an edit has changed, and that no RemovalAsked has told of yet.
func (s *State) Edited(component string) (jobs []Job) {
	if c := s.components[component]; c != nil {
		for _, name := range sets.List(c.edited) {
			if p := s.part(queue.Key{Component: c.name, Namespace: name}); p != nil &&
				(c.objects.Has(name) || slices.ContainsFunc(p.records(), func(r Record) bool { return r.HasObjects })) {
				jobs = append(jobs, p.job())
			}
		}
	}
	return jobs
}

func (e RemovalAsked) answer(s *State) (allowed bool) {
	c := s.components[e.Key.Component]
	if c == nil {
		return false
	}
	current := func(job Job) bool {
		p := s.part(job.Key)
		return c.edited.Has(job.Key.Namespace) && p != nil && p.goalNumber == job.GoalNumber
	}
	for _, job := range e.Emptied {
		if current(job) {
			c.guard.Leaves(job.Key.Namespace)
		}
	}
	for _, job := range e.Checked {
		if current(job) {
			c.edited.Delete(job.Key.Namespace)
		}
	}
	return c.admitRemoval(e.Key.Namespace)
}

func (c *component) admitRemoval(namespace string) bool {
	admitted := c.guard.Admit(namespace, c.now)
	if !admitted {
		c.statusChanged()
	}
	return admitted
}

// RemovalsDue stores the guard's count. That comes before a removal, or a crash would lose it.
type RemovalsDue struct{ Component string }

func (e RemovalsDue) answer(s *State) *ComponentUpdate {
	return s.update(e.Component, true, func(c *component, object *v1alpha1.Component) {
		object.Status.RecentRemovals = c.guard.Recent()
	})
}

// reviewRemovals lets held parts go on once they may, and returns the guard's condition.
func (c *component) reviewRemovals() metav1.Condition {
	condition := func(status metav1.ConditionStatus, reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionRemovalsHeld, Status: status, Reason: reason, Message: message}
	}
	c.guard.Review(c.now)
	if held := c.guard.Held(); held > 0 {
		losing, served := c.guard.Counts()
		undo := "undo the change of label, selector or spec"
		if c.deleting() {
			undo = "set spec.removalPolicy to Orphan"
		}
		return condition(metav1.ConditionTrue, v1alpha1.ReasonTooManyRemovals, fmt.Sprintf(
			"%d of %d namespaces would lose this Component's objects, and %d wait for approval. To go on, %s. To keep them, %s.",
			losing, served, held, removals.HowToApprove(c.name), undo))
	}
	for p := range c.parts() {
		if p.goal.takesWork() && p.isHeld() {
			p.showOutstanding()
			p.request(Demand{Background, queue.TriggerComponent})
		}
	}
	if c.anyPart(func(p *part) bool { return p.goal.reason == v1alpha1.ReasonWaitingForNamespace }) {
		return condition(metav1.ConditionTrue, v1alpha1.ReasonWaitingForNamespace,
			"Records were restored without their namespaces, which status.removalsOwed lists. Restore those too or, to offboard them, "+removals.HowToApprove(c.name)+".")
	}
	return condition(metav1.ConditionFalse, v1alpha1.ReasonWithinLimit, "No removal waits for approval")
}
