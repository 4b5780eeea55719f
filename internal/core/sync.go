package core

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/internal/restrictions"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A Component's sync is four events: SyncDue, Inspected, Synced and MetadataDue. One runs at a time.

// recheckInterval is how often a Component that is not ready looks again.
const recheckInterval = 3 * time.Second

// SyncDue begins a sync. It has no answer if the Component is gone.
type SyncDue struct{ Component string }

// Inspect says what to look at. Inspected follows, with what was found.
type Inspect struct {
	Object *v1alpha1.Component
	// Revisions holds the IDs of those in use, which must be stored. Latest is empty if there is none to prepare for.
	Revisions []string
	Latest    string
}

func (e SyncDue) answer(s *State) *Inspect {
	c := s.components[e.Component]
	if c == nil {
		return nil
	}
	inspect := &Inspect{Object: c.object, Revisions: c.pruneRevisions()}
	if c.invalid == nil && !c.deleting() {
		inspect.Latest = c.latest.ID
	}
	return inspect
}

// Inspected tells what was found for an Inspect. Its answer brings the Component's status up to date.
type Inspected struct {
	// Object is that of the Inspect.
	Object *v1alpha1.Component
	// WatchErr is about the cluster-wide watches, InputsErr about a hook's key or a copy's source, and SaveErr about the revisions.
	WatchErr, InputsErr, SaveErr error
	// Watched are the kinds of the latest revision that are in sync. Unused are the recorded ones that no revision or object has.
	Watched, Unused []string
	// GatePolicy says that the API server closes gates by itself.
	GatePolicy bool
}

func (e Inspected) answer(s *State) *ComponentUpdate {
	c := s.components[e.Object.Name]
	if c == nil {
		return nil
	}
	c.inspected = e
	if seesAll := c.inspectedLatest() && c.object.Spec.WatchScope != v1alpha1.WatchNamespace; seesAll != c.seesAll {
		if c.seesAll = seesAll; c.object.Spec.Suspend {
			s.reconcileAll()
		}
	}
	return s.update(c.name, true, func(c *component, object *v1alpha1.Component) { c.summarize(&object.Status) })
}

// inspectedLatest reports whether the last sync found the watches of this very spec in sync.
func (c *component) inspectedLatest() bool {
	found := c.inspected
	return found.Object != nil && found.Object.Generation == c.object.Generation && found.WatchErr == nil
}

// Synced says that the status and the revisions are stored.
type Synced struct{ Component string }

// NextSync has the figures for the metrics too.
type NextSync struct {
	// After is when to sync again unasked, or 0.
	After         time.Duration
	Ready, Halted bool
	Backlog, Held int
	Stuck         Stuck
}

func (e Synced) answer(s *State) (next NextSync) {
	c := s.components[e.Component]
	if c == nil {
		return next
	}
	c.takeStep()
	before, after := &c.inspected.Object.Status, &c.object.Status
	c.announce(before, after)
	next = NextSync{Ready: trouble(after, v1alpha1.ConditionReady) == nil, Halted: trouble(after, v1alpha1.ConditionRolledOut) != nil, Held: c.held()}
	next.Backlog, next.Stuck = c.backlog()
	waits := []time.Duration{c.step.wait, c.spendApproval(), c.mayYetShow(), c.tellChanges()}
	if !slices.Equal(after.UsedApprovals, c.guard.UsedApprovals()) {
		c.emit(ScheduleSync{c.name, true})
	}
	if recent := after.RecentRemovals; recent != nil {
		waits = append(waits, recent.LastAt.Add(removals.Window+time.Second).Sub(s.now)) // to take the count off the status
	}
	if c.inspected.WatchErr != nil || c.inspected.InputsErr != nil || c.deletion.Err != nil {
		waits = append(waits, recheckInterval)
	}
	if waits = slices.DeleteFunc(waits, func(d time.Duration) bool { return d <= 0 }); len(waits) > 0 {
		next.After = slices.Min(waits)
	}
	return next
}

// MetadataDue sees to the finalizer and the labels, and takes off an approval that has done its work. It also comes before a Component's first run.
type MetadataDue struct{ Component string }

func (e MetadataDue) answer(s *State) *ComponentUpdate {
	return s.update(e.Component, false, func(c *component, object *v1alpha1.Component) {
		if c.guard.MayClear(&object.Status) {
			delete(object.Annotations, v1alpha1.AnnotationApproveRemovals)
		}
		restrictions.Label(object)
		switch at := slices.Index(object.Finalizers, v1alpha1.FinalizerCleanup); {
		case at < 0 && !c.deleting():
			if !NeedsMigration(object) {
				metav1.SetMetaDataAnnotation(&object.ObjectMeta, v1alpha1.AnnotationFormat, format)
			}
			object.Finalizers = append(object.Finalizers, v1alpha1.FinalizerCleanup)
		case at >= 0 && c.deletion.WithCRD,
			at >= 0 && c.deleting() && len(object.Status.Restrictions) == 0 &&
				c.deletion.asked() && c.inspectedLatest() && c.mayYetShow() <= 0 && !c.anyPart(func(p *part) bool { return !p.over() }):
			object.Finalizers = slices.Delete(object.Finalizers, at, at+1)
		}
	})
}

// mayYetShow is how long a deleted Component waits for its watches, which alone tell of a write that landed unanswered.
func (c *component) mayYetShow() time.Duration {
	if !c.deleting() {
		return 0
	}
	return c.providedAt.Add(RemovalDelay).Sub(c.now)
}

// KindsUsed says that a run is about to make objects of these kinds. They are stored first, so that a later process can find them.
type KindsUsed struct {
	Component string
	Kinds     []string
}

func (e KindsUsed) answer(s *State) *ComponentUpdate {
	return s.update(e.Component, true, func(_ *component, object *v1alpha1.Component) {
		object.Status.Kinds = sets.List(sets.New(object.Status.Kinds...).Insert(e.Kinds...))
	})
}

// ComponentUpdate writes a Component's status or its metadata, if it is still as Stored.
// After a conflict, its question is asked again.
type ComponentUpdate struct {
	Stored, Changed *v1alpha1.Component
	Status          bool
}

// update returns nil if the Component is gone, or the change makes no difference.
func (s *State) update(name string, status bool, change func(*component, *v1alpha1.Component)) *ComponentUpdate {
	c := s.components[name]
	if c == nil {
		return nil
	}
	changed := *c.object // the spec is shared, and never changed
	changed.ObjectMeta, changed.Status = *c.object.ObjectMeta.DeepCopy(), *c.object.Status.DeepCopy()
	change(c, &changed)
	if equality.Semantic.DeepEqual(&c.object.Status, &changed.Status) && slices.Equal(c.object.Finalizers, changed.Finalizers) &&
		maps.Equal(c.object.Annotations, changed.Annotations) && maps.Equal(c.object.Labels, changed.Labels) {
		return nil
	}
	return &ComponentUpdate{c.object, &changed, status}
}

// trouble returns a condition, if it is one that needs attention.
func trouble(status *v1alpha1.ComponentStatus, conditionType string) *metav1.Condition {
	found := meta.FindStatusCondition(status.Conditions, conditionType)
	switch {
	case found == nil:
	case conditionType == v1alpha1.ConditionReady && found.Status == metav1.ConditionFalse && found.Reason != v1alpha1.ReasonDeleting,
		conditionType == v1alpha1.ConditionRolledOut && found.Reason == v1alpha1.ReasonHalted,
		conditionType == v1alpha1.ConditionRemovalsHeld && found.Status == metav1.ConditionTrue:
		return found
	}
	return nil
}

// announce logs and records an Event for each condition that has turned bad.
func (c *component) announce(before, after *v1alpha1.ComponentStatus) {
	object := c.reference()
	for _, watched := range [][2]string{
		{v1alpha1.ConditionReady, "NotReady"}, {v1alpha1.ConditionRolledOut, "RolloutHalted"}, {v1alpha1.ConditionRemovalsHeld, "RemovalsHeld"},
	} {
		if now, old := trouble(after, watched[0]), trouble(before, watched[0]); now != nil && (old == nil || old.Reason != now.Reason) {
			c.emit(Log{Key: queue.Key{Component: c.name}, Warning: true, Message: "Component needs attention: " + watched[1], Reason: now.Reason, Error: now.Message})
			c.emit(Notify{object, corev1.EventTypeWarning, watched[1], now.Message})
		}
	}
	if before.Rollout != nil && after.Rollout == nil {
		c.emit(Notify{object, corev1.EventTypeNormal, "RolledOut", "Every namespace gets revision " + after.Revision})
	}
}
