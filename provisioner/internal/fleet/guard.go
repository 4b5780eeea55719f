package fleet

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
)

// account tells the removal guard of a part's new goal. A namespace's own deletion is no removal to guard.
func (c *component) account(p *part, old goal) {
	g, name := p.goal, p.namespace.name
	served := func(g goal) bool { return g.action > none && !g.gone }
	if served(old) {
		c.guard.Served--
	}
	if served(g) {
		c.guard.Served++
	}
	switch wasHeld := old.action == undecided && p.state.Reason == marks.ReasonRemovalHeld; {
	case served(g) && !c.orphans() && (wasHeld || (g.leaving() && g.action != keep)):
		c.guard.Leaves(name)
		c.heldBack = c.heldBack || wasHeld
	case g.member && old.leaving():
		c.guard.Stays(name)
	default:
		c.guard.Done(name, !g.member, time.Now())
	}
	delete(c.emptying, name)
	if g.action == provision && p.state.Phase != "" && p.state.Hash != g.hash && g.revision.RendersNothing(p.namespace.inputs()) {
		c.emptying[name] = struct{}{}
	}
	c.changed.send()
}

// admitRemoval asks the guard. The first run that would empty a namespace has its
// watches in sync, so it tells of all the others, and an edit that empties too many empties none.
func (c *component) admitRemoval(namespace string) bool {
	for name := range c.emptying {
		if len(c.worker.Inventory.Objects(name)) > 0 {
			c.guard.Leaves(name)
		}
	}
	clear(c.emptying)
	if c.guard.Admit(namespace, time.Now()) {
		return true
	}
	c.heldBack = true
	c.changed.send()
	return false
}

// reviewRemovals lets held parts go on once they may, and returns the guard's condition.
func (c *component) reviewRemovals(now time.Time) metav1.Condition {
	c.guard.Review(now)
	if held := c.guard.Held(); held > 0 {
		losing, served := c.guard.Counts()
		undo := "undo the change of label, selector or spec"
		if c.object.DeletionTimestamp != nil {
			undo = "set spec.removalPolicy to Orphan"
		}
		return metav1.Condition{
			Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionTrue, Reason: "TooManyRemovals",
			Message: fmt.Sprintf("%d of %d namespaces would lose this Component's objects, and %d wait for approval. To go on, %s. To keep them, %s.",
				losing, served, held, removals.HowToApprove(c.name), undo),
		}
	}
	if c.heldBack {
		c.heldBack = false
		for p := range c.parts() {
			if p.goal.takesWork() && (p.state.Reason == marks.ReasonRemovalHeld || p.running) {
				p.showOutstanding()
				p.request(why{feed.Fleet, queue.TriggerComponent})
			}
		}
	}
	for p := range c.parts() {
		if p.goal.reason == marks.ReasonNamespace {
			return metav1.Condition{
				Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionTrue, Reason: marks.ReasonNamespace,
				Message: "Records were restored without their namespaces, which status.removalsOwed lists. Restore those too or, to offboard them, " + removals.HowToApprove(c.name) + ".",
			}
		}
	}
	return metav1.Condition{Type: v1alpha1.ConditionRemovalsHeld, Status: metav1.ConditionFalse, Reason: "WithinLimit", Message: "No removal waits for approval"}
}

// spendApproval takes off an approval that has done its work, so that it covers no later mistake.
func (c *component) spendApproval(ctx context.Context) (again time.Duration, err error) {
	c.mu.Lock()
	spent, again := c.guard.Spent(time.Now())
	approval := c.object.Annotations[v1alpha1.AnnotationApproveRemovals]
	c.mu.Unlock()
	if !spent {
		return again, nil
	}
	return 0, c.updateMetadata(ctx, func(object *v1alpha1.Component) {
		if object.Annotations[v1alpha1.AnnotationApproveRemovals] == approval {
			delete(object.Annotations, v1alpha1.AnnotationApproveRemovals)
		}
	})
}
