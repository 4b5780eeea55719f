package fleet

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/rollout"
)

// staged is a component's revisions, and how far the latest has come.
type staged struct {
	revisions map[string]*render.Revision
	// saved holds the IDs of those that are stored.
	saved map[string]bool
	// stable is what last passed all its waves, and wanted what the last valid spec asks for.
	stable, wanted rollout.Target
	// reached holds the namespaces of the waves that are stored as begun.
	reached map[string]bool
}

func newStaged(object *v1alpha1.Component) staged {
	return staged{revisions: map[string]*render.Revision{}, saved: map[string]bool{}, stable: rollout.Stable(&object.Status)}
}

func (c *component) restore(stored map[string]*render.Revision) {
	for id, revision := range stored {
		c.revisions[id], c.saved[id] = cmp.Or(c.revisions[id], revision), true
	}
}

// takeRevision takes in the spec's revision and selector. Without waves they are stable at once.
func (c *component) takeRevision() {
	c.reached = nil
	if c.checked == nil {
		return
	}
	id := c.checked.Revision.ID
	c.checked.Revision = cmp.Or(c.revisions[id], c.checked.Revision) // goals compare revisions by address
	c.revisions[id], c.wanted = c.checked.Revision, rollout.Wanted(c.checked)
	if r := c.object.Spec.Rollout; r == nil || len(r.Waves) == 0 {
		c.stable = c.wanted
	}
}

func (c *component) staging() bool { return c.checked != nil && !c.wanted.Same(c.stable) }

// onTrial reports whether the part's goal is one that the stable spec would not give it.
func (p *part) onTrial() bool {
	c := p.component
	return c.staging() && p.goal.member && p.goal.revision != nil && !c.stable.Gives(p.goal.revision.ID, p.namespace.stored.Labels)
}

// revisionFor returns the revision that a member should be on, or nil if there is none for it yet.
func (c *component) revisionFor(p *part) *render.Revision {
	if !c.staging() || c.reached[p.namespace.name] {
		return c.checked.Revision
	}
	if p.ran == (marks.Hash{}) && !c.stable.Selects(p.namespace.stored.Labels) && !p.skipsWaves() {
		return nil
	}
	if c.wanted.Revision == c.stable.Revision {
		return c.checked.Revision // only the selector is on trial, so a reverted revision goes back at once
	}
	revision := cmp.Or(c.revisions[p.ran.Revision], c.revisions[c.stable.Revision])
	switch {
	case revision == nil && p.skipsWaves():
		return c.checked.Revision
	case revision != nil && revision.Spec.External != c.external():
		return c.checked.Revision // the durable has one kind of consumer at a time
	default:
		return revision
	}
}

// skipsWaves reports whether a namespace cannot wait to get the Component: it had it before a restore, or is new and its pods rely on it.
func (p *part) skipsWaves() bool {
	c, ns := p.component, p.namespace
	progress := c.object.Status.Rollout
	return ns.restoring() || (c.guardsPods && (ns.gateClosed() || (progress != nil && ns.joined().After(progress.StartedAt.Time))))
}

func (p *part) regressed() bool {
	return p.goal.member && p.state.Phase == v1alpha1.PhaseFailed && p.state.RegressedFrom == p.component.stable.Baseline()
}

func (c *component) members() []rollout.Member {
	var members []rollout.Member
	for p := range c.parts() {
		if !p.goal.member || c.stable.Gives(c.wanted.Revision, p.namespace.stored.Labels) {
			continue
		}
		tried := p.state.Hash.Revision == c.checked.Revision.ID
		failed := p.state.Phase == v1alpha1.PhaseFailed
		members = append(members, rollout.Member{
			Name: p.namespace.name, Labels: p.namespace.stored.Labels, Joined: p.namespace.joined(),
			Updated: tried && p.state.Phase == v1alpha1.PhaseActive,
			// A failure from an earlier attempt at this rollout counts once this revision has had its try.
			Regressed: p.regressed() && tried,
			Exempt:    (failed && !p.regressed()) || (p.goal.action == keep && p.goal.revision != nil) || p.blockedByFailure(),
		})
	}
	return members
}

// joined is when the namespace opted in. From before a restart that is known to the second.
func (ns *namespace) joined() time.Time {
	if !ns.optedIn.IsZero() {
		return ns.optedIn
	}
	if at, err := time.Parse(time.RFC3339, ns.stored.Annotations[v1alpha1.AnnotationRequestedAt]); err == nil {
		return at
	}
	return ns.stored.CreationTimestamp.Time
}

// blockedByFailure reports whether the part waits for a dependency that is failing.
func (p *part) blockedByFailure() bool {
	return p.goal.action == wait && slices.ContainsFunc(p.goal.revision.Spec.DependsOn, func(name string) bool {
		other := p.namespace.part(name)
		return other != nil && (other.state.Phase == v1alpha1.PhaseFailed || (other.goal.member && !other.component.cyclic && other.blockedByFailure()))
	})
}

// advance works out the rollout's next step, and words it. The step takes effect once it is stored.
func (c *component) advance(status *v1alpha1.ComponentStatus, now time.Time) (rollout.Step, metav1.Condition) {
	condition := metav1.Condition{Type: v1alpha1.ConditionRolledOut, Status: metav1.ConditionFalse}
	step := rollout.Step{Done: true}
	var err error
	switch {
	case c.checked == nil:
		step.Done, err = false, c.invalid
	case c.staging() && (c.object.Spec.Suspend || c.object.DeletionTimestamp != nil):
		condition.Reason, condition.Message = "Suspended", "The rollout waits while the Component is suspended or being deleted"
		return rollout.Step{}, condition
	case c.staging():
		step, err = rollout.Advance(c.object.Spec.Rollout, c.wanted, status.Rollout, c.members(), now)
	}
	if err != nil {
		condition.Reason, condition.Message = "Invalid", err.Error()
		return rollout.Step{}, condition
	}

	status.Revision, status.Rollout = c.wanted.Revision, &step.Status
	status.StableRevision, status.StableSelector = c.stable.Revision, c.stable.Selector
	progress := fmt.Sprintf("wave %d of %d", step.Status.Wave, step.Status.Waves)
	switch {
	case step.Done && c.wanted.Selector != c.stable.Selector && c.guard.Waiting() > 0:
		// A mistyped selector must not become the stable one, or its undo would go out in waves.
		step.Done = false
		condition.Reason, condition.Message = "Progressing", "Waiting for the removal from "+count(c.guard.Waiting(), "namespace")
	case step.Done:
		status.StableRevision, status.StableSelector, status.Rollout = c.wanted.Revision, c.wanted.Selector, nil
		condition.Status, condition.Reason, condition.Message = metav1.ConditionTrue, "Complete", "Every namespace gets revision "+status.Revision
	case step.Halted:
		condition.Reason = marks.ReasonHalted
		condition.Message = fmt.Sprintf("Halted in %s by %s, and maxFailures is %d. Mend the spec, or revert it to roll back.",
			progress, count(int(step.Status.NewFailures), "new failure"), c.object.Spec.Rollout.MaxFailures)
	case step.Wait > 0:
		condition.Reason, condition.Message = "Pausing", "Pausing after "+progress
	default:
		condition.Reason, condition.Message = "Progressing", "In "+progress
	}
	return step, condition
}

// follow acts on a step that is stored.
func (c *component) follow(step rollout.Step, generation int64) {
	if c.object.Generation != generation || !c.staging() {
		return
	}
	reached := map[string]bool{}
	for _, name := range step.Reached {
		reached[name] = true
	}
	if step.Done {
		c.stable, reached = c.wanted, nil
	}
	if step.Done || c.reached == nil || !maps.Equal(reached, c.reached) {
		c.reached = reached
		c.reconsiderAll()
	}
}

// saveRevisions stores the revisions in use, and deletes the others.
func (c *component) saveRevisions(ctx context.Context) error {
	c.mu.Lock()
	object, inUse := c.object, c.revisionsInUse()
	maps.DeleteFunc(c.revisions, func(id string, _ *render.Revision) bool { return inUse[id] == nil })
	c.mu.Unlock()

	// Only this goroutine touches saved once the component runs.
	for id, revision := range inUse {
		if !c.saved[id] {
			if err := c.history.Save(ctx, object, revision); err != nil {
				return err
			}
			c.saved[id] = true
		}
	}
	for id := range c.saved {
		if inUse[id] == nil {
			if err := c.history.Delete(ctx, c.name, id); err != nil {
				return err
			}
			delete(c.saved, id)
		}
	}
	return nil
}

func (c *component) revisionsInUse() map[string]*render.Revision {
	ids := map[string]bool{}
	if c.object.DeletionTimestamp == nil {
		ids[c.stable.Revision], ids[c.object.Status.StableRevision] = true, true
		if c.checked != nil {
			ids[c.checked.Revision.ID] = true
		}
		for p := range c.parts() {
			ids[p.ran.Revision] = true
		}
	}
	inUse := maps.Clone(c.revisions)
	maps.DeleteFunc(inUse, func(id string, _ *render.Revision) bool { return !ids[id] })
	return inUse
}
