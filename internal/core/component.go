package core

import (
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// component is one Component at work.
type component struct {
	*State
	name   string
	object *v1alpha1.Component
	// latest is the spec's revision. It is nil, and invalid says why, if the spec got past admission with a fault.
	latest   *nsmeta.Revision
	invalid  error
	audience nsmeta.Audience
	cyclic   bool
	deletion Deletion
	// guardsPods is set if it has holdPods, or one that has depends on it.
	guardsPods bool
	rollout
	guard  *removals.Guard
	ledger *budget.Ledger
	// These are set while a timer runs for its losses, or for its ledger.
	willWeigh, willEndDoubts bool
	// siftAsked is when the Sift that waits for its turn was asked for, and siftUnderWay the same for one that has had it.
	siftAsked, siftUnderWay time.Time
	// suspectedAll is set once this leader has sifted every part.
	suspectedAll bool
	// alarm is when it next looks for times that have expired.
	alarm time.Time
	// traces holds the changes whose Event is yet to come.
	traces map[Change]trace

	// objects holds the namespaces in which the watches show objects. SeesAll is set while that is known to be all of them.
	objects sets.Set[string]
	seesAll bool

	durableErr, publishErr error
	// settledAt is when the last of its messages was answered, and providedAt when a run last ended that may have made an object.
	settledAt, providedAt time.Time
	// inspected is what its last sync found.
	inspected Inspected
}

// ComponentChanged tells of a Component as it is now.
type ComponentChanged struct {
	Name string
	// Object is nil if it is gone.
	Object *v1alpha1.Component
	// Revision or Invalid comes with each new generation, and so does Deletion.
	Deletion Deletion
	Revision *nsmeta.Revision
	Invalid  error
	// Matches are those that Unevaluated has given, with their results.
	Matches []nsmeta.Match
	// Own is set if we wrote it.
	Own bool
}

func (e ComponentChanged) apply(s *State) {
	s.noteMatches(e.Matches)
	c := s.components[e.Name]
	if c != nil && (e.Object == nil || e.Object.UID != c.object.UID) {
		delete(s.components, e.Name)
		s.emit(Reconfigure{Name: e.Name})
		c = nil
	}
	switch {
	case e.Object == nil:
	case c == nil:
		s.components[e.Name] = s.newComponent(e.Object)
		s.components[e.Name].edit(e)
		for key := range s.records { // a backup brings them first, and perhaps without their namespaces
			if key.Component == e.Name {
				s.namespace(key.Namespace)
				s.components[e.Name].tellClaim(key, false)
			}
		}
	case e.Object.Generation != c.object.Generation: // which a deletion moves too
		c.edit(e)
	default:
		approved := approvalOf(e.Object) != approvalOf(c.object)
		c.object = e.Object
		c.guard.Configure(c.object, false, s.now)
		if !e.Own {
			s.emit(ScheduleSync{c.name, true})
		}
		if !approved {
			return
		}
	}
	s.order()
	for _, dependent := range s.ordered {
		if slices.Contains(dependent.object.Spec.DependsOn, e.Name) {
			s.emit(ScheduleSync{dependent.name, true}) // its Ready says whether this one exists
		}
	}
	s.reconcileAll()
}

func approvalOf(c *v1alpha1.Component) string {
	return c.Annotations[v1alpha1.AnnotationApproveRemovals]
}

func (s *State) newComponent(object *v1alpha1.Component) *component {
	return &component{
		State: s, name: object.Name, guard: removals.NewGuard(&object.Status), ledger: budget.New(),
		rollout: rollout{revisions: map[string]*nsmeta.Revision{}, stable: stableSnapshot(&object.Status)},
		traces:  map[Change]trace{},
	}
}

// edit takes in a new spec.
func (c *component) edit(e ComponentChanged) {
	old, spec := c.object, &e.Object.Spec
	c.object, c.latest, c.invalid, c.audience = e.Object, e.Revision, e.Invalid, audienceOf(e.Object)
	c.deletion = e.Deletion
	c.guard.Configure(c.object, true, c.now)
	c.beginRollout()

	newRights := old == nil || old.Spec.WatchScope != spec.WatchScope || !reflect.DeepEqual(old.Spec.ServiceAccountRef, spec.ServiceAccountRef)
	if newRights {
		c.objects, c.seesAll = sets.New[string](), false
		c.ledger.ForgetQuotas()
		for p := range c.parts() {
			p.renumber() // a run with the old rights proves nothing
			if p.keptActive() {
				p.suspect(unseenChange) // the new watches know nothing of what it reads
			}
		}
	}
	c.emit(Reconfigure{c.name, c.object, newRights})
	c.emit(ScheduleSync{c.name, true})
	for p := range c.parts() {
		p.namespace.loop = nil // the edit may be what ends it
		p.expectAsk()
		changed := newRights || old.Spec.RemovalPolicy != spec.RemovalPolicy
		if changed {
			p.tellGuard(p.goal)
		}
		if changed || p.anyLoss(func(l *loss) bool { return !l.Waits }) || (p.goal.leaving() && c.ledger.Has(p.namespace.name)) {
			p.move(outdated)
			p.restartLosses()
			p.noteChange(fromData)
			p.request(Demand{Background, queue.TriggerComponent})
		}
	}
}

// order sorts the Components by name, and each after the dependencies of its latest spec.
func (s *State) order() {
	s.ordered = s.ordered[:0]
	visited := sets.New[string]()
	var visit func(name string, path []string)
	visit = func(name string, path []string) {
		if at := slices.Index(path, name); at >= 0 {
			for _, member := range path[at:] {
				s.components[member].cyclic = true
			}
		}
		c := s.components[name]
		if c == nil || visited.Has(name) {
			return
		}
		visited.Insert(name)
		c.cyclic, c.guardsPods = false, c.object.Spec.HoldPods
		for _, dependency := range c.object.Spec.DependsOn {
			visit(dependency, append(path, name))
		}
		s.ordered = append(s.ordered, c)
		c.statusChanged()
	}
	for _, name := range slices.Sorted(maps.Keys(s.components)) {
		visit(name, nil)
	}
	for _, c := range slices.Backward(s.ordered) {
		for _, name := range c.object.Spec.DependsOn {
			if dependency := s.components[name]; dependency != nil && c.guardsPods {
				dependency.guardsPods = true
			}
		}
	}
}

func (c *component) statusChanged() { c.emit(ScheduleSync{Component: c.name}) }
func (c *component) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Component", Name: c.name, UID: c.object.UID}
}

func (c *component) external() bool { return c.object.Spec.External }
func (c *component) orphans() bool  { return c.object.Spec.RemovalPolicy == v1alpha1.RemovalOrphan }
func (c *component) deleting() bool { return c.object.DeletionTimestamp != nil }

func (c *component) parts() iter.Seq[*part] {
	return func(yield func(*part) bool) {
		for _, ns := range c.namespaces {
			if p := ns.part(c.name); p != nil && p.component == c && !yield(p) {
				return
			}
		}
	}
}

func (c *component) anyPart(test func(*part) bool) bool {
	for p := range c.parts() {
		if test(p) {
			return true
		}
	}
	return false
}
