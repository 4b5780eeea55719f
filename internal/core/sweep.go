package core

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// overdueAfter is how long a part may wait for its turn before its namespace says so.
	overdueAfter = 10 * time.Second
	// lostAfter is how long past its time a message may lie in the stream before it counts as lost.
	lostAfter = time.Minute
)

// Tick comes once every sweep interval, whether NATS is there or not.
type Tick struct{}

// apply has namespaces that have waited long for their turn say so, and ends the wait for a backup.
// It also finds that a part no longer need wait for another, where no event has said so.
func (Tick) apply(s *State) {
	for _, ns := range s.namespaces {
		for _, p := range ns.parts {
			if s.now.Sub(p.movedAt) > overdueAfter && s.now.Sub(p.component.settledAt) > overdueAfter {
				p.showUntried()
			}
		}
		if ns.anyPart((*part).overdue) || (ns.restoring() && ns.restoringUntil(s.now) == "") {
			s.emit(ScheduleStatus{Namespace: ns.name})
		}
		ns.recheck((*part).isLingering)
	}
	s.searchIfNeeded()
}

// overdue leaves out a namespace that says Pending and stands in a line that moves:
// in a large burst, a write for each would only make the line longer.
func (p *part) overdue() bool {
	c := p.component
	inMovingLine := p.namespace.phase() == v1alpha1.PhasePending && !p.isRunning() && c.now.Sub(c.settledAt) < overdueAfter
	return p.inProgress() && c.now.Sub(p.movedAt) > overdueAfter && !inMovingLine
}

// Swept tells where the messages were, at some time after Began.
type Swept struct {
	Began time.Time
	// InStream are those in JetStream, and InProcess those that wait or run in this process now.
	InStream, InProcess map[queue.Key]bool
}

// SweepOutcome is what a sweep has found.
type SweepOutcome struct {
	// Republished are the parts whose message was lost.
	Republished []queue.Key
	// Withdraw are those whose message is to be taken back, if it is still the one that was in the stream.
	Withdraw []queue.Key
}

// answer republishes each part that is failed or outstanding and has no message on its way.
// It leaves the others, whose back-off a new message would reset.
func (e Swept) answer(s *State) (outcome SweepOutcome) {
	for _, ns := range s.namespaces {
		for _, p := range ns.parts {
			if p.unsettled() && p.movedAt.Before(e.Began) && !e.InProcess[p.key()] && !p.onItsWay(e.InStream[p.key()]) {
				outcome.Republished = append(outcome.Republished, p.key())
				p.request(Demand{Background, queue.TriggerSweep})
			}
		}
	}

	// A subscriber that fails would retry for ever a message that no one should act on any more.
	for _, key := range slices.SortedFunc(maps.Keys(e.InStream), func(a, b queue.Key) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Component, b.Component))
	}) {
		if c, p := s.components[key.Component], s.part(key); c != nil && c.external() && (p == nil || !p.goal.takesWork() || p.isHeld()) {
			outcome.Withdraw = append(outcome.Withdraw, key)
		}
	}
	return outcome
}

func (p *part) unsettled() bool {
	// A permanent failure waits for a change, and a namespace that is gone will have none.
	retried := p.is(v1alpha1.PhaseFailed) && (p.status.Reason != v1alpha1.ReasonPermanentFailure || p.status.Hash != p.goal.hash || p.goal.gone)
	return p.goal.takesWork() && (p.isQueued() || retried || p.inProgress())
}

func (p *part) onItsWay(inStream bool) bool {
	c := p.component
	if p.state == announcing || (p.isQueued() && c.now.Before(p.notBefore)) {
		return true
	}
	// A subscriber may be away for any time, and its message must wait for it.
	return inStream && (c.external() || c.now.Sub(p.movedAt) < lostAfter || c.now.Sub(p.notBefore) < lostAfter)
}
