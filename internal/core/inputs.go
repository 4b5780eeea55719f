package core

import (
	"cmp"
	"fmt"
	"time"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// No hash covers a lookup, a source or the time. When one changes, the parts that read it are sifted:
// rendered again, with no message and no request. Only those that come out otherwise have a change to get.

const (
	// Widely is the number of namespaces from which a change is background work.
	Widely = 16
	// maxInputDelay is shorter than a repair's, since quick edits of an input are seldom a fight.
	maxInputDelay = 500 * time.Millisecond
)

// Rendering sums up what a part comes out as.
type Rendering struct {
	// Digest is of its objects or, with Failed, of the error. It is empty for a part that reads no data, or has not got that far.
	Digest string
	Failed bool
	// Stale means that the stored objects' marks tell of another rendering. It is worked out only where the Job asks.
	Stale bool
	// Missing names an object that a kept part lacks, which no run will notice. Unsure says why that, or the Ask, could not be seen.
	Missing string
	Unsure  error
	// Last and Next are the nearest times that expired was asked about, before and after the Job's.
	Last, Next time.Time
	// Ask is what it asks of a budget, if anything.
	Ask *budget.Ask
}

// InputChanged tells of a change of an object that some namespaces' parts read.
type InputChanged struct {
	Component  string
	Namespaces []string
	Change     Change
}

func (e InputChanged) apply(s *State) {
	for _, name := range e.Namespaces {
		key := queue.Key{Component: e.Component, Namespace: name}
		if p := s.part(key); p != nil {
			p.suspect(&e.Change)
		} else {
			s.emit(Forget{key})
		}
	}
}

func (p *part) suspect(change *Change) {
	if p.unsifted {
		change = p.input.and(change)
	}
	p.input, p.unsifted = change, true
	p.askSift()
}

func (p *part) askSift() {
	if p.unsifted && !p.reading {
		p.component.askSift()
	}
}

func (c *component) askSift() {
	if c.siftAsked.IsZero() {
		c.siftAsked = c.now
		c.emit(Sift{c.name})
	}
}

// SiftDue says that a Sift has had its turn. Its answer is what to render, and Sifted follows.
type SiftDue struct{ Component string }

func (e SiftDue) answer(s *State) (jobs []Job) {
	c := s.components[e.Component]
	if c == nil {
		return nil
	}
	c.siftUnderWay, c.siftAsked = c.siftAsked, time.Time{}
	for p := range c.parts() {
		if p.asksShare() && c.ledger.Expects(p.namespace.name) {
			job := p.job()
			job.OnlyAsk, job.Compare = true, false
			jobs = append(jobs, job)
		}
		if !p.unsifted || p.reading { // a run that has yet to render may have read either value
			continue
		}
		p.unsifted = false
		p.namespace.recheck((*part).isLingering) // it may be what a giver waits for
		job := p.job()
		if p.keptActive() {
			job.RevisionID, job.Compare, job.Kept = p.status.Hash.Revision, true, true
		}
		if revision := c.revisions[job.RevisionID]; revision != nil && (job.Kept || (revision.ReadsData && p.goal.action == provision) || p.asksShare()) {
			jobs = append(jobs, job)
		}
	}
	return jobs
}

// Sifted tells how the jobs of a SiftDue come out.
type Sifted struct {
	Component string
	Found     []Rendered
}

func (e Sifted) apply(s *State) {
	c := s.components[e.Component]
	if c == nil {
		return
	}
	defer func() { c.siftUnderWay = time.Time{} }()
	var changed []*part
	for _, found := range e.Found {
		p := s.part(found.Job.Key)
		if p != nil && p.goalNumber == found.Job.GoalNumber && (p.lastRun == found.Job.LastRun || c.ledger.Expects(p.namespace.name)) {
			p.noteAsk(found.Rendering)
		}
		switch {
		case p == nil || found.Job.OnlyAsk || p.lastRun != found.Job.LastRun: // a later run reads for itself
		case p.keptActive() != found.Job.Kept: // a pause has begun or ended, which asks for another look
		case found.Job.Kept:
			p.compareKept(found.Rendering)
		case p.differs(found.Rendering):
			changed = append(changed, p)
			p.noteRendering(found.Rendering)
		default:
			p.noteRendering(found.Rendering)
			p.forgetInput()
		}
	}
	for _, p := range changed {
		if p.takeInput(); len(changed) < Widely && p.goal.takesWork() {
			p.repair(Demand{Urgent, p.change.Trigger}, maxInputDelay)
		} else {
			p.request(Demand{Background, p.change.Trigger})
		}
		p.forgetInput()
	}
}

func (p *part) keptActive() bool {
	return p.goal.action == keep && p.goal.member && p.is(v1alpha1.PhaseActive)
}

// compareKept tells whether a paused or suspended part has missed a change. Its digest stays that of what it has.
func (p *part) compareKept(r Rendering) {
	c, missed := p.component, p.differs(r)
	if r.Unsure != nil {
		c.emit(Timer{recheckInterval, InputChanged{c.name, []string{p.namespace.name}, *cmp.Or(p.input, unseenChange)}})
		return
	}
	if missed != (p.change != nil) {
		c.emit(ScheduleSync{c.name, true})
	}
	if p.change = cmp.Or(p.change, p.input, unseenChange); missed {
		r.Digest = cmp.Or(p.rendering, &Rendering{}).Digest
	} else {
		p.change = nil
	}
	p.rendering = &r
	c.setAlarm(r.Next)
	if p.forgetInput(); r.Missing != "" {
		p.show(v1alpha1.PhasePending, p.goal.reason, fmt.Sprintf("%s, and %s is missing", p.goal.message, r.Missing))
		c.reconcile(p.namespace, Demand{Urgent, queue.TriggerDrift})
	}
}

func (p *part) forgetInput() {
	if !p.unsifted {
		p.input = nil
	}
}

// Rendered tells what a run has rendered, before it writes. Its answer is the change that the run brings, if any.
type Rendered struct {
	Job Job
	Rendering
}

func (e Rendered) answer(s *State) *Change {
	p := s.part(e.Job.Key)
	if p == nil || p.lastRun != e.Job.LastRun {
		return nil
	}
	if e.Job.Settled && (e.Stale || p.input != nil) && p.differs(e.Rendering) {
		if p.takeInput(); e.Stale {
			p.component.suspectAll()
		}
	}
	p.reading = false
	p.noteRendering(e.Rendering)
	p.forgetInput()
	p.askSift()
	return p.change
}

// suspectAll is for a new leader that finds a change from before its time, and would otherwise learn only run by run who lacks it.
func (c *component) suspectAll() {
	if c.suspectedAll {
		return
	}
	c.suspectedAll = true
	for p := range c.parts() {
		if p.rendering == nil && !p.reading && !p.unsifted {
			p.suspect(unseenChange)
		}
	}
}

func (p *part) differs(r Rendering) bool {
	return r.Stale || (r.Digest != "" && p.rendering != nil && p.rendering.Digest != "" && p.rendering.Digest != r.Digest)
}

// takeInput is for a part whose latest input makes a difference.
func (p *part) takeInput() {
	c := p.component
	input := cmp.Or(p.input, unseenChange)
	if p.change == nil || p.ran == p.goal.hash { // or else the difference may be all the new goal's
		p.change = input
	}
	p.untried, p.newDataOn = true, p.ran.Revision
	if input.Own || input.Trigger == queue.TriggerTime { // a time was set in advance, and is no part of a commit
		p.noteChange(fromNamespace)
	} else {
		p.noteChange(fromData)
	}
	c.emit(ScheduleSync{c.name, !input.Own})
}

func (p *part) noteRendering(r Rendering) {
	if r.Digest == "" {
		return
	}
	r.Ask = nil                                                                           // the ledger has it
	if old := p.rendering; old != nil && r.Failed && r.Last.IsZero() && r.Next.IsZero() { // its objects still go by those
		r.Last, r.Next = old.Last, old.Next
	}
	if p.rendering = &r; r.Failed && !r.Last.IsZero() {
		p.component.statusChanged()
	}
	p.component.setAlarm(r.Next)
}
