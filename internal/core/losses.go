package core

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
)

const (
	// RemovalDelay makes one kubectl apply, or one commit, count as one change.
	RemovalDelay = 5 * time.Second
	// weighInterval spaces the passes over all of a Component's losses.
	weighInterval = 200 * time.Millisecond
)

// Loss is something that a part has and no longer renders: an object, a patch's edit or a hook's call.
type Loss struct {
	Name string
	// Waits means that it stays for now in any case, as for an heir.
	Waits bool
	// Destroys means that it would be deleted or undone, and ByData that a lookup or a source may be why.
	Destroys, ByData bool
	// Heir is the part that it waits for, if any. Seen sums up an object as it is, and as that part wants it.
	Heir queue.Key
	Seen string
}

// origin is where a change came from. Of several, the greatest counts.
type origin uint8

const (
	// fromNamespace is its own label or annotation. What has no known origin is treated as fromData.
	fromNamespace origin = iota + 1
	fromData
	fromSpec
)

// loss is a Loss that the core knows of. A new leader learns of it anew, and so waits again.
type loss struct {
	Loss
	origin origin
	since  time.Time
	// due means that its wait is over. Held and approved are about the change of data that it came with.
	due, held, approved bool
	// early means that it may be from before this leader.
	early bool
	// heirRevision is the latest that its heir had when it was Seen.
	heirRevision *nsmeta.Revision
}

func (l *loss) pending() bool { return !l.Waits && !l.due }
func (l *loss) needsWeighing() bool {
	return l.pending() && l.Destroys && l.ByData && !l.approved
}

// noteChange remembers, for the next run's losses, what has changed.
func (p *part) noteChange(from origin) {
	if p.origin = max(p.origin, from); !p.goal.takesWork() {
		p.unsurveyed = time.Time{}
	} else if p.origin > fromNamespace && p.unsurveyed.IsZero() {
		p.unsurveyed = cmp.Or(p.component.siftUnderWay, p.component.now)
	}
}

// surveyed is for a run that has told of its losses, or is not about to. Another may have been asked for meanwhile.
func (p *part) surveyed() {
	if !p.isQueued() {
		p.unsurveyed = time.Time{}
	} else if !p.unsurveyed.IsZero() {
		p.unsurveyed = p.component.now
	}
}

// restartLosses has an edit's losses wait, and be weighed, as one with those from before it.
func (p *part) restartLosses() {
	for _, l := range p.losses {
		*l = loss{Loss: Loss{Waits: true}, origin: l.origin}
	}
}

// Surveyed tells what a run would take away, before it writes anything.
type Surveyed struct {
	Job    Job
	Losses []Loss
	// Empties means that the part renders nothing any more, so that the removal guard counts whatever it destroys.
	Empties bool
}

// Consent names the losses that may be carried out now.
type Consent struct {
	Granted sets.Set[string]
	// Edited are those that came with an edit of the spec.
	Edited sets.Set[string]
	// Counted means that it holds only once the answer to RemovalsDue is stored.
	Counted bool
}

// Guarded reports whether the removal guard counts the namespace. It takes nil, as Granted does.
func (e *Surveyed) Guarded() bool {
	return e != nil && slices.ContainsFunc(e.Losses, func(l Loss) bool { return l.Destroys && (l.ByData || e.Empties) })
}

// Granted is the consent that a run has in the end: after the delay, and any approval.
func (e *Surveyed) Granted() Consent {
	consent := Consent{Granted: sets.New[string]()}
	if e == nil {
		return consent
	}
	for _, l := range e.Losses {
		consent.Granted.Insert(l.Name)
	}
	if e.Job.Edited {
		consent.Edited = consent.Granted
	}
	return consent
}

func (e Surveyed) answer(s *State) (consent Consent) {
	p := s.part(e.Job.Key)
	if p == nil || p.goalNumber != e.Job.GoalNumber {
		return consent
	}
	c, name := p.component, p.namespace.name
	if p.hurryHeirs(e.Losses) {
		defer s.reconcile(p.namespace, Demand{Urgent, queue.TriggerDrift})
	}
	p.takeLosses(e.Losses, e.Job.Gone)
	if p.surveyed(); !p.isQueued() {
		p.origin = 0
	}
	p.guardHolds, p.lingers = false, p.anyLoss(func(l *loss) bool { return l.Waits })
	if !e.Empties || e.Job.Gone || !p.anyLoss(func(l *loss) bool { return l.Destroys }) {
		c.guard.Done(name, false, s.now)
	} else if c.guard.Leaves(name); p.anyLoss((*loss).pending) {
		return consent
	} else if consent.Counted = c.admitRemoval(name); !consent.Counted {
		p.guardHolds = true
		return consent
	}
	consent.Granted, consent.Edited = sets.New[string](), sets.New[string]()
	for name, l := range p.losses {
		if l.due {
			consent.Granted.Insert(name)
		}
		if l.origin == fromSpec {
			consent.Edited.Insert(name)
		}
	}
	return consent
}

// noLosses is never written. A part that has yet to be surveyed has nil.
var noLosses = map[string]*loss{}

func (p *part) takeLosses(found []Loss, gone bool) {
	c, known := p.component, p.losses
	if p.losses = noLosses; len(found) > 0 {
		p.losses = make(map[string]*loss, len(found))
	}
	for _, each := range found {
		l := cmp.Or(known[each.Name], &loss{origin: p.origin})
		if l.Loss != each {
			*l = loss{Loss: each, origin: l.origin, since: c.now, due: !each.Waits && (gone || p.origin == fromNamespace), early: known == nil}
			l.held = l.early && l.needsWeighing() && p.isHeld()
		}
		if heir := c.components[each.Heir.Component]; heir != nil && heir != c {
			l.heirRevision, heir.inheriting = heir.latest, heir.latest
		}
		if p.losses[each.Name] = l; l.pending() && !l.held {
			c.weighAfter(l.since.Add(RemovalDelay).Sub(c.now))
		}
	}
}

// hurryHeirs lets an heir skip its wave once an object that waits for it needs a repair or an update, which a giver can't make.
func (p *part) hurryHeirs(found []Loss) (hurried bool) {
	for _, l := range p.losses {
		heir := p.namespace.part(l.Heir.Component)
		if l.Seen != "" && heir != nil && l.heirRevision == heir.component.latest && heir.hurriedTo != l.heirRevision && !slices.Contains(found, l.Loss) {
			heir.hurriedTo, hurried = l.heirRevision, true
		}
	}
	return hurried
}

func (p *part) anyLoss(test func(*loss) bool) bool {
	for _, l := range p.losses {
		if test(l) {
			return true
		}
	}
	return false
}

func (p *part) dataHeld() bool {
	return p.goal.takesWork() && p.anyLoss(func(l *loss) bool { return l.held })
}

func (c *component) weighAfter(wait time.Duration) {
	if !c.willWeigh {
		c.willWeigh = true
		c.emit(Timer{max(wait, weighInterval), weighDue{c.name}})
	}
}

type weighDue struct{ component string }

func (e weighDue) apply(s *State) {
	if c := s.components[e.component]; c != nil {
		c.willWeigh = false
		c.weighLosses()
	}
}

// surveyedUntil returns a time whose changes have all shown what they would take away.
func (c *component) surveyedUntil() time.Time {
	until := cmp.Or(c.siftUnderWay, c.siftAsked, c.now)
	for p := range c.parts() {
		if !p.unsurveyed.IsZero() && p.unsurveyed.Before(until) {
			until = p.unsurveyed
		}
	}
	return until
}

// partsWithLosses returns the parts that wait to remove something, and those of them that a change of data has yet to be weighed for.
func (c *component) partsWithLosses() (waiting, losing []*part) {
	for p := range c.parts() {
		if p.goal.takesWork() && p.anyLoss((*loss).pending) {
			waiting = append(waiting, p)
			if p.anyLoss(func(l *loss) bool { return l.needsWeighing() && !l.held }) {
				losing = append(losing, p)
			}
		}
	}
	return waiting, losing
}

// weighLosses ends the waits that are over. Where the guard has a say, that is only once the change has reached every part,
// so that one which takes too much takes nothing. A change of data is weighed by itself, and its hold keeps back no later one.
func (c *component) weighLosses() {
	waiting, losing := c.partsWithLosses()
	if len(waiting) == 0 {
		return
	}
	until, tooMany, next := c.surveyedUntil(), c.guard.OverLimit(len(losing)), RemovalDelay
	ripe := func(l *loss, by time.Time) bool { return !l.held && !l.since.Add(RemovalDelay).After(by) }
	holds := tooMany && slices.ContainsFunc(losing, func(p *part) bool {
		return p.anyLoss(func(l *loss) bool { return l.needsWeighing() && ripe(l, until) })
	})
	// A crash may have kept some namespaces from showing the hold.
	resumed := slices.ContainsFunc(waiting, func(p *part) bool { return p.anyLoss(func(l *loss) bool { return l.early && l.held }) })
	unripe := false
	for _, p := range waiting {
		moved := false
		for _, l := range p.losses {
			if l.needsWeighing() && c.guard.UseApproval(c.now) {
				l.approved, l.held = true, false
			}
			guarded := l.needsWeighing() || c.guard.Waits(p.namespace.name)
			switch {
			case !l.pending() || l.held:
			case l.needsWeighing() && (holds || (l.early && resumed)):
				l.held, moved = true, true
			case ripe(l, until) || (!guarded && ripe(l, c.now)):
				l.due, moved = true, true
			default:
				unripe, next = true, min(next, l.since.Add(RemovalDelay).Sub(c.now))
			}
		}
		if moved {
			p.request(Demand{Background, queue.TriggerCheck})
			c.statusChanged()
		}
	}
	if unripe {
		c.weighAfter(next)
	}
}
