package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// rollout is a Component's revisions, and how far the latest has come.
type rollout struct {
	revisions map[string]*nsmeta.Revision
	// stable is what last passed all its waves, and wanted what the last valid spec asks for.
	stable, wanted snapshot
	// reached holds the namespaces that are now in the waves which the status gives as begun. It is nil from an edit until the next sync.
	reached sets.Set[string]
	// inheriting is the last revision that a giver has waited for. RevisedAt is when this leader saw a new one come.
	inheriting *nsmeta.Revision
	revisedAt  time.Time
	// step is what the last sync made of the rollout. It takes effect once it is stored.
	step step
}

// snapshot is a revision, and the namespaces that get it. A rollout leads from the stable one to the spec's.
type snapshot struct {
	revision string
	audience nsmeta.Audience
	// selector is the audience's, as the status holds it.
	selector string
	// baseline identifies the snapshot. A part that fails in a rollout from here stores it as what it has regressed from.
	baseline string
}

func newSnapshot(revision, selector string, audience nsmeta.Audience) snapshot {
	text := revision + " " + selector
	if audience.Match != "" {
		text += "\n" + audience.Match
	}
	return snapshot{revision, audience, selector, nsmeta.Digest([]byte(text))}
}

// isOf reports whether a stored rollout, which may be nil, leads to the snapshot.
func (s snapshot) isOf(stored *v1alpha1.RolloutStatus) bool {
	return stored != nil && stored.Revision == s.revision && stored.Selector == s.selector && stored.Match == s.audience.Match
}

// stableSnapshot has no revision for a new Component.
func stableSnapshot(status *v1alpha1.ComponentStatus) snapshot {
	matcher, err := labels.Parse(status.StableSelector)
	if err != nil { // someone has edited the status: the waves run again, and mend it
		matcher = labels.Nothing()
	}
	return newSnapshot(status.StableRevision, status.StableSelector, nsmeta.Audience{Selector: matcher, Match: status.StableMatch})
}

func (p *part) stableSelects() bool { return p.namespace.isIn(p.component.stable.audience) }

func (p *part) stableGives(revision string) bool {
	return p.component.stable.revision == revision && p.stableSelects()
}

// beginRollout takes in the spec's revision and selector. Without waves they are stable at once.
func (c *component) beginRollout() {
	c.reached = nil
	if c.invalid != nil {
		return
	}
	if c.started && c.wanted.revision != c.latest.ID {
		c.revisedAt = c.now
	}
	c.latest = cmp.Or(c.revisions[c.latest.ID], c.latest) // goals compare revisions by address
	c.revisions[c.latest.ID], c.wanted = c.latest, newSnapshot(c.latest.ID, c.audience.Selector.String(), c.audience)
	if r := c.object.Spec.Rollout; r == nil || len(r.Waves) == 0 {
		c.stable = c.wanted
	}
}

func (c *component) staging() bool { return c.invalid == nil && c.wanted.baseline != c.stable.baseline }

// revision returns the one that a member should be on, or nil if there is none for it yet.
func (p *part) revision() *nsmeta.Revision {
	c := p.component
	if !c.staging() || c.reached.Has(p.namespace.name) || p.hurriedTo == c.latest {
		return c.latest
	}
	current := cmp.Or(c.revisions[p.ran.Revision], c.revisions[c.stable.revision])
	if p.ran == (nsmeta.Hash{}) && !p.stableSelects() {
		current = nil // the stable revision was never meant for it
	}
	switch {
	case current == nil && p.skipsWaves():
		return c.latest
	case c.inheriting == c.latest && p.ran == (nsmeta.Hash{}) && p.joinedInRollout(): // the giver no longer serves it
		return c.latest
	case current == nil:
		return nil
	case c.wanted.revision == c.stable.revision: // only the selector is on trial, so a reverted revision goes back at once
		return c.latest
	case current.External != c.external(): // the durable has one kind of consumer at a time
		return c.latest
	default:
		return current
	}
}

// skipsWaves reports whether a namespace cannot wait to get the Component: it had it before a restore, or is new and its pods rely on it.
func (p *part) skipsWaves() bool {
	return p.namespace.restoring() || (p.component.guardsPods && (p.namespace.gateClosed() || p.joinedInRollout()))
}

func (p *part) joinedInRollout() bool {
	progress := p.component.object.Status.Rollout
	return progress != nil && p.namespace.joined().After(progress.StartedAt.Time)
}

// onTrial reports whether the part's goal is one that the stable spec would not give it.
func (p *part) onTrial() bool {
	c := p.component
	return c.staging() && p.goal.member && p.goal.revision != nil && !p.stableGives(p.goal.revision.ID)
}

// joined is when the namespace opted in. From before a restart that is known to the second.
func (ns *namespace) joined() time.Time {
	if !ns.optedIn.IsZero() {
		return ns.optedIn
	}
	if at, err := time.Parse(time.RFC3339, ns.annotation(v1alpha1.AnnotationRequestedAt)); err == nil {
		return at
	}
	return ns.stored.CreationTimestamp.Time
}

func (c *component) members() (members []member) {
	for p := range c.parts() {
		if !p.goal.member || p.stableGives(c.wanted.revision) {
			continue
		}
		tried, failed := p.status.Hash.Revision == c.latest.ID, p.is(v1alpha1.PhaseFailed)
		regressed := failed && p.status.RegressedFrom == c.stable.baseline
		members = append(members, member{
			name: p.namespace.name, labels: p.namespace.stored.Labels, joined: p.namespace.joined(),
			updated: tried && (p.is(v1alpha1.PhaseActive) || p.status.Reason == v1alpha1.ReasonLeftOver),
			// A failure from an earlier attempt at this rollout counts once this revision has had its try.
			regressed: regressed && tried,
			exempt:    (failed && !regressed) || p.paused() || p.blockedByFailure(),
		})
	}
	return members
}

func (c *component) anyOutdated() bool {
	for p := range c.parts() {
		if had := p.status.Hash.Revision; had != "" && had != c.wanted.revision {
			return true
		}
	}
	return false
}

// advanceRollout works out the next step, puts it into the status, and words it.
func (c *component) advanceRollout(status *v1alpha1.ComponentStatus) metav1.Condition {
	notYet := func(reason, message string) metav1.Condition {
		return metav1.Condition{Type: v1alpha1.ConditionRolledOut, Status: metav1.ConditionFalse, Reason: reason, Message: message}
	}
	c.step = step{}
	next, err := step{done: true}, c.invalid
	switch {
	case c.staging() && (c.object.Spec.Suspend || c.deleting()):
		return notYet(v1alpha1.ReasonSuspended, "The rollout waits while the Component is suspended or being deleted")
	case c.staging():
		next, err = advance(c.object.Spec.Rollout, c.wanted, status.Rollout, c.members(), c.now)
	}
	if err != nil {
		return notYet(v1alpha1.ReasonInvalid, err.Error())
	}
	c.step = next
	status.Revision, status.Rollout = c.wanted.revision, &next.status
	status.StableRevision, status.StableSelector, status.StableMatch = c.stable.revision, c.stable.selector, c.stable.audience.Match
	switch wave := fmt.Sprintf("wave %d of %d", next.status.Wave, next.status.Waves); {
	case next.done && (c.wanted.selector != c.stable.selector || c.wanted.audience.Match != c.stable.audience.Match) && c.anyPart((*part).yetToLose):
		// A mistyped selector must not become the stable one, or its undo would go out in waves.
		c.step.done = false
		return notYet(v1alpha1.ReasonProgressing, "Waiting for the removal from the namespaces that it no longer selects")
	case next.done:
		status.StableRevision, status.StableSelector, status.StableMatch, status.Rollout = c.wanted.revision, c.wanted.selector, c.wanted.audience.Match, nil
		if c.object.Spec.Suspend && c.anyOutdated() {
			return notYet(v1alpha1.ReasonSuspended, "The edit waits while the Component is suspended")
		}
		return metav1.Condition{Type: v1alpha1.ConditionRolledOut, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonComplete, Message: "Every namespace gets revision " + status.Revision}
	case next.halted:
		return notYet(v1alpha1.ReasonHalted, fmt.Sprintf("Halted in %s by %s, and maxFailures is %d. Mend the spec, or revert it to roll back.",
			wave, count(int(next.status.NewFailures), "new failure"), c.object.Spec.Rollout.MaxFailures))
	case next.wait > 0:
		return notYet(v1alpha1.ReasonPausing, "Pausing after "+wave)
	default:
		return notYet(v1alpha1.ReasonProgressing, "In "+wave)
	}
}

// takeStep acts on the step that is now stored, unless the spec has been edited since.
func (c *component) takeStep() {
	if c.object.Generation != c.object.Status.ObservedGeneration || !c.staging() {
		return
	}
	reached := sets.New(c.step.reached...)
	if c.step.done {
		c.stable, reached = c.wanted, nil
	}
	if c.step.done || c.reached == nil || !reached.Equal(c.reached) {
		c.reached = reached
		c.reconcileAll()
	}
}

// resumeWaves goes on in the wave that the status gives, before any part could be sent back to the stable revision.
func (c *component) resumeWaves() {
	status := &c.object.Status
	if !c.staging() || !c.wanted.isOf(status.Rollout) || trouble(status, v1alpha1.ConditionRolledOut) != nil {
		return
	}
	// The first sync tells of a wave that is invalid.
	if waves, err := assignWaves(c.object.Spec.Rollout.Waves, c.members(), status.Rollout.StartedAt.Time); err == nil {
		c.reached = sets.New(namesUpTo(waves, status.Rollout.Wave)...)
		c.reconcileAll()
	}
}

// pruneRevisions forgets those that are no longer in use, and returns the IDs of the rest.
func (c *component) pruneRevisions() []string {
	inUse := sets.New[string]()
	if !c.deleting() {
		inUse.Insert(c.stable.revision, c.object.Status.StableRevision, c.wanted.revision)
		for p := range c.parts() {
			inUse.Insert(p.ran.Revision)
			if p.goal.revision != nil {
				inUse.Insert(p.goal.revision.ID)
			}
		}
	}
	maps.DeleteFunc(c.revisions, func(id string, _ *nsmeta.Revision) bool { return !inUse.Has(id) })
	return slices.Sorted(maps.Keys(c.revisions))
}
