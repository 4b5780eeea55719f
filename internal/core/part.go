package core

import (
	"cmp"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// part is one Component in one namespace.
type part struct {
	component *component
	namespace *namespace
	goal      goal
	// goalNumber is new with each goal, and tells whether a Job is still about it.
	goalNumber uint64
	// status is what the Namespace should show. It starts as what it does show.
	status nsmeta.Part
	state  workState
	// demand is that of its latest request.
	demand Demand
	// ran is the hash of the latest run that began, or that could not.
	ran nsmeta.Hash
	// proven is the revision of the latest run that met no error, and newDataOn the one it was on when its namespace or a lookup last changed.
	proven, newDataOn string
	// change is what it has yet to be Active on. Untried means that no run has ended on it.
	change  *Change
	untried bool
	// input is the latest change of what it reads, and unsifted means that it may yet make a difference to rendering.
	input     *Change
	unsifted  bool
	rendering *Rendering
	// lastRun numbers its latest run, and reading is set until that has rendered.
	lastRun uint64
	reading bool
	// tenantsFault is about its latest failure.
	tenantsFault bool
	// origin is that of the changes whose losses no run has told of, and unsurveyed when the first came from outside the namespace.
	origin     origin
	unsurveyed time.Time
	losses     map[string]*loss
	// guardHolds is set if the guard has refused its latest run. The others are from that run's Result.
	guardHolds, lingers, borrows bool
	// hurriedTo is a revision for which it waits for no wave.
	hurriedTo *nsmeta.Revision
	// contestedAt is when it first found that another Component has what it renders.
	contestedAt time.Time
	// missingRules are those that its latest run was refused for.
	missingRules []rbacv1.PolicyRule
	// restored is set if it has come from a backup with its namespace, and givenUp once an approval has ended its wait for one.
	restored, givenUp bool
	// blocked is what blockedByFailure last said.
	blocked bool
	// quickRepairs counts the repairs in a row that were undone at once.
	quickRepairs uint8
	// movedAt is when its message was last asked for, published or answered.
	// Its next one is not expected before notBefore.
	movedAt, notBefore time.Time
	// replicas holds the latest failure of each of a subscriber's replicas that has not recovered.
	replicas map[string]replicaFailure
}

// workState is how far a part's work has come.
type workState uint8

const (
	// idle: no work is asked for. A failed part is idle while it waits for its redelivery.
	idle workState = iota
	// queued: a message is asked for, and has not started a run.
	queued
	running
	// requeued: running, and queued again.
	requeued
	// superseded: as requeued, but the run may have missed something, so its success does not count.
	superseded
	// announcing: a subscriber's message waits until the Namespace shows the part.
	announcing
)

// workEvent is what moves a part's work on.
type workEvent uint8

const (
	requested workEvent = iota
	// outdated: an object was damaged, or the Component's rights have changed.
	outdated
	goalChanged
	runBegan
	runEnded
	// handedOver: a subscriber's message is on its way, or none is needed.
	handedOver
	// deferred: a subscriber's message cannot go yet.
	deferred
)

// transitions is the whole life of a part's work. An event that a state does not list leaves it as it is.
var transitions = [...]map[workEvent]workState{
	idle:       {requested: queued, runBegan: running},
	queued:     {goalChanged: idle, runBegan: running, handedOver: idle, deferred: announcing},
	running:    {requested: requeued, outdated: superseded, goalChanged: superseded, runEnded: idle},
	requeued:   {outdated: superseded, goalChanged: superseded, runEnded: queued},
	superseded: {runEnded: queued},
	announcing: {requested: queued, goalChanged: idle, runBegan: running},
}

func (p *part) move(event workEvent) {
	if next, ok := transitions[p.state][event]; ok {
		p.state = next
	}
}

func (p *part) isRunning() bool {
	return p.state == running || p.state == requeued || p.state == superseded
}

// isQueued reports whether a message is wanted.
func (p *part) isQueued() bool {
	return p.goal.takesWork() && (p.state == queued || p.state == requeued || p.state == superseded)
}

func (p *part) isLingering() bool { return p.lingers }

func (p *part) isBusy() bool { return p.isQueued() || p.isRunning() || p.state == announcing }

func (c *component) newPart(ns *namespace) *part {
	p := &part{component: c, namespace: ns}
	if ns.justRestored() {
		_, p.restored = nsmeta.RecordedHashes(ns.stored)[c.name]
	}
	if p.shown() {
		p.status = nsmeta.PartOf(ns.stored, c.name)
		if p.ran = p.status.Hash; !p.is(v1alpha1.PhaseFailed) {
			p.proven = p.ran.Revision
		}
	}
	return p
}

func (p *part) key() queue.Key {
	return queue.Key{Component: p.component.name, Namespace: p.namespace.name}
}

func (p *part) is(phase v1alpha1.Phase) bool { return p.status.Phase == phase }

// shown reports whether the stored Namespace has the part's condition.
func (p *part) shown() bool {
	return p.namespace.hasCondition(v1alpha1.ConditionPartPrefix, p.component.name)
}

// stored is the part as the stored Namespace shows it.
func (p *part) stored() nsmeta.Part { return nsmeta.PartOf(p.namespace.stored, p.component.name) }

// over reports whether there is nothing left to remember.
func (p *part) over() bool {
	return p.goal.action == none && !p.goal.member && !p.isRunning() && !p.shown()
}

// inProgress reports whether the part's status is about to change by itself.
func (p *part) inProgress() bool {
	reason := p.status.Reason
	return p.goal.takesWork() && (reason == v1alpha1.ReasonOutstanding || reason == v1alpha1.ReasonRemoving || reason == v1alpha1.ReasonWaitingForSubscriber)
}

func (p *part) renumber() {
	p.component.goals++
	p.goalNumber = p.component.goals
}

// setGoal reports whether the goal is a new one.
func (p *part) setGoal(g goal, demand Demand) bool {
	c, old := p.component, p.goal
	if g == old {
		return false
	}
	p.goal = g
	p.renumber()
	p.move(goalChanged)
	if g.action == none && old.action == undecided && p.status.Phase == "" {
		return false // the Component has nothing to do with this namespace
	}
	p.tellGuard(old)
	p.noteGoal(old, demand.Trigger)
	if p.contestedAt = (time.Time{}); demand.Priority == Background { // a start, an edit or a wave, and not the namespace's own doing
		p.expectAsk()
	}
	if p.ran.Revision == g.hash.Revision && p.ran != g.hash {
		p.newDataOn = g.hash.Revision
	}
	switch {
	case old.action == undecided && p.status.Hash.Revision == g.hash.Revision:
		p.noteChange(fromData)
	case demand.Trigger == queue.TriggerComponent || old.action == undecided:
		p.restartLosses()
		p.noteChange(fromSpec)
	case g.member != old.member || g.hash.Inputs != old.hash.Inputs:
		p.noteChange(fromNamespace)
	default:
		p.noteChange(0)
	}
	switch g.action {
	case undecided, none:
		p.status, p.ran, p.origin, p.losses, p.lingers = nsmeta.Part{}, nsmeta.Hash{}, 0, nil, false
		p.rendering = nil
		c.emit(Forget{p.key()})
	case keep:
		p.keep()
	case wait:
		if g.member && p.status.Hash == g.hash { // it had this goal once, which a restart must not take for work begun
			p.status.Hash = p.ran
		}
		p.show(p.waitingPhase(), g.reason, g.message)
	case fail:
		// It has had its turn: a halted rollout must not send it back to the revision before.
		p.ran, p.tenantsFault = cmp.Or(g.hash, p.ran), false
		c.emit(Log{Key: p.key(), Warning: true, Message: "Part failed", Reason: g.reason, Error: g.message})
		c.emit(CountFailure{Component: c.name, Reason: g.reason})
		p.showFailure(g.reason, g.message)
	case provision, remove:
		// After a restart, a stored status that is about this very goal stands while it is checked.
		stands := old.action == undecided && p.status.Hash == g.hash
		if !stands {
			p.showOutstanding()
		}
		// A subscriber checks its own work, and the sweep finds a message that was lost.
		if answered := p.is(v1alpha1.PhaseActive) || p.is(v1alpha1.PhaseFailed); !stands || !answered || !c.external() || p.lacksRecord() {
			p.request(demand)
		}
	}
	return true
}

// keep shows why nothing is done for the part, unless its status says more.
func (p *part) keep() {
	switch g := p.goal; {
	case p.is(v1alpha1.PhaseActive):
		p.suspect(cmp.Or(p.change, unseenChange))
	case p.status.Phase == "", g.member && p.is(v1alpha1.PhaseRemoving), p.is(v1alpha1.PhasePending) && p.status.Reason != g.reason:
		p.show(v1alpha1.PhasePending, g.reason, g.message)
	case p.is(v1alpha1.PhaseRemoving) && !p.isHeld():
		p.show(v1alpha1.PhaseRemoving, v1alpha1.ReasonRemoving, g.message)
	}
}

// request asks for a run.
func (p *part) request(demand Demand) {
	if !p.goal.takesWork() {
		return
	}
	c, priority := p.component, demand.Priority
	if p.isQueued() {
		priority = max(priority, p.demand.Priority)
	}
	p.demand = Demand{priority, demand.Trigger}
	if !p.waitOutLoop() {
		p.move(requested)
		p.movedAt, p.notBefore = c.now, time.Time{}
		c.emit(Enqueue{p.key(), demand})
	}
}

// postpone asks for a run, later.
func (p *part) postpone(until time.Time) {
	c := p.component
	if p.move(requested); !p.notBefore.Equal(until) {
		p.movedAt, p.notBefore = c.now, until
		c.emit(Timer{until.Sub(c.now), postponed{p.key()}})
	}
}

type postponed struct{ key queue.Key }

func (e postponed) apply(s *State) {
	if p := s.part(e.key); p != nil && p.isQueued() {
		p.request(p.demand)
	}
}
