package core

import (
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// A change that follows a run within quickRepair, freeRepairs times in a row,
	// is another controller undoing our work. Repairs then slow down.
	quickRepair    = time.Second
	freeRepairs    = 10
	maxRepairDelay = 5 * time.Second
)

// ObjectsCounted tells whether the watches now show any object of a part's inside its namespace.
type ObjectsCounted struct {
	Key queue.Key
	Any bool
}

func (e ObjectsCounted) apply(s *State) {
	if c := s.components[e.Key.Component]; c != nil && e.Any {
		c.objects.Insert(e.Key.Namespace)
	} else if c != nil {
		c.objects.Delete(e.Key.Namespace)
	}
}

// Drift is how an object that concerns a part has changed, through no write of the part's.
type Drift int

// The kinds of drift.
const (
	// Appeared is an object of the part that this process had not known of.
	Appeared Drift = iota
	// TouchedWidely is as Touched, for an object that many namespaces follow.
	TouchedWidely
	// Touched is a change of an object that the part follows, such as a patch's target.
	Touched
	// Damaged is an object of the part that was edited or deleted.
	Damaged
)

// Drifted tells of such a change.
type Drifted struct {
	Key   queue.Key
	Drift Drift
}

func (e Drifted) apply(s *State) {
	demand := Demand{Background, queue.TriggerCheck}
	if e.Drift >= Touched {
		demand = Demand{Urgent, queue.TriggerDrift}
	}
	p := s.part(e.Key)
	if p == nil || !p.goal.takesWork() {
		if p != nil && e.Drift == Damaged && p.goal.action == keep {
			p.suspect(unseenChange)
		}
		s.reconcile(s.namespace(e.Key.Namespace), demand)
		if s.part(e.Key) == nil {
			s.emit(Forget{e.Key})
		}
		return
	}
	switch {
	case demand.Priority == Urgent:
		p.repair(demand, maxRepairDelay)
	case !p.isQueued():
		p.request(demand)
	}
	// Only now, since a superseded part counts as queued.
	if e.Drift == Damaged {
		p.move(outdated)
		p.showOutstanding()
	} else if e.Drift == Appeared && p.goal.action == remove {
		p.move(outdated) // a run under way may have looked before it came
	}
	if e.Drift == Damaged || p.namespace.loop != nil {
		s.scheduleStatus(p.namespace, Urgent)
	}
}

func (p *part) repair(demand Demand, maxDelay time.Duration) {
	c := p.component
	switch {
	case p.isQueued() && c.now.Before(p.notBefore):
		return // its timer runs
	case p.isRunning() || (!p.isQueued() && c.now.Sub(p.movedAt) < quickRepair):
		p.quickRepairs = min(p.quickRepairs+1, 2*freeRepairs)
	case !p.isQueued():
		p.quickRepairs = 0
	}
	if p.quickRepairs <= freeRepairs {
		p.request(demand)
		return
	}
	if p.quickRepairs == freeRepairs+1 {
		c.emit(Log{Key: p.key(), Warning: true, Message: "Something keeps changing this part's objects; repairs slow down"})
	}
	p.demand = demand
	p.postpone(c.now.Add(min(125*time.Millisecond<<(p.quickRepairs-freeRepairs), maxDelay)))
}

// WatchChanged says that a watch of a Component's objects has failed or, with no Err, is in sync.
type WatchChanged struct {
	// Key has no Namespace for a watch of all.
	Key queue.Key
	Err error
}

// apply retries what a broken watch had failed, and has a part find out that its own watch has lost its rights,
// or that its kind is gone: the watch can end before it has told of the objects that went with the CRD.
func (e WatchChanged) apply(s *State) {
	blind := e.Err != nil && (cause.Reason(e.Err) == v1alpha1.ReasonUnknownKind || (e.Key.Namespace != "" && cause.Reason(e.Err) == v1alpha1.ReasonDenied))
	check := func(p *part) {
		mended := e.Err == nil && p.is(v1alpha1.PhaseFailed) && slices.Contains(
			[]string{v1alpha1.ReasonMissingRights, v1alpha1.ReasonUnknownKind, v1alpha1.ReasonAPIUnavailable, v1alpha1.ReasonTimeout}, p.status.Reason)
		if mended || (blind && p.is(v1alpha1.PhaseActive)) {
			p.request(Demand{Background, queue.TriggerCheck})
		}
	}
	if p := s.part(e.Key); p != nil {
		check(p)
	} else if c := s.components[e.Key.Component]; c != nil && e.Key.Namespace == "" {
		c.statusChanged()
		for p := range c.parts() {
			check(p)
		}
	}
}
