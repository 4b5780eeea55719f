package core

import (
	"cmp"
	"errors"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Errors that a run may end with, and that are no failure.
var (
	// ErrRemovalHeld means that the removal guard waits for approval.
	ErrRemovalHeld = errors.New("the removal waits for approval")
	// ErrOvertaken means that the namespace has changed, and its watch has yet to say so.
	ErrOvertaken = errors.New("the namespace has changed")
)

// slowStatus is the time between two writes that only tell of progress, for each part, since the write grows with them.
const slowStatus = 200 * time.Millisecond

// Job is one run for one part.
type Job struct {
	Key       queue.Key
	Remove    bool
	Namespace nsmeta.Inputs
	// RevisionID names what the namespace should have. For a removal it is that of the latest, or empty.
	RevisionID string
	// Selector, Match and Orphan are the Component's.
	Selector labels.Selector
	Match    string
	Orphan   bool
	// Gone means that the namespace is terminating or deleted, and takes its contents along.
	// Unseen means that the watch does not show it, so the run must ask the API server before it removes anything.
	Gone, Unseen bool
	// Restoring means that the namespace has come from a backup, whose objects may yet follow.
	// Restored means that the part was in that backup.
	Restoring, Restored bool
	// HoldsPods means that pods rely on the part, and GateClosed that they wait for it now.
	HoldsPods, GateClosed bool
	// Settled means that the part has had this revision and these inputs before, and Active that it still shows so.
	Settled, Active bool
	// Recheck means that admission may have altered objects that an earlier run wrote.
	Recheck bool

	part   *part
	goal   goal
	rights int
}

func (p *part) job() Job {
	c, ns, g := p.component, p.namespace, p.goal
	job := Job{
		Key: p.key(), Remove: g.action == remove, Namespace: ns.inputs(), Selector: c.selector, Match: c.object.Spec.Match, Orphan: c.orphans(),
		Gone: g.gone, Unseen: ns.stored == nil, Restoring: g.restoring, Restored: g.restoring && p.restored, HoldsPods: c.guardsPods, GateClosed: ns.gateClosed(),
		Settled: p.status.Hash == g.hash, Active: p.is(v1alpha1.PhaseActive), Recheck: p.recheck, part: p, goal: g, rights: c.rights,
	}
	if revision := cmp.Or(g.revision, c.latest); revision != nil {
		job.RevisionID = revision.ID
	}
	return job
}

// Result is how a run ended.
type Result struct {
	// Waiting says what the part waits for. It is empty if the part is Active.
	Waiting string
	Objects int
	// Altered tells of each object of which admission has changed or dropped a field that we enforce.
	Altered []string
	// PatchedNamespace is the resourceVersion that the Namespace has after the run's last patch of it, if there was one.
	PatchedNamespace string
}

// Delivered says that a worker is free for a part's message. Nothing else in the message counts.
type Delivered struct{ Key queue.Key }

func (e Delivered) apply(s *State) {
	if p := s.part(e.Key); p != nil && p.goal.takesWork() && !p.component.external() {
		p.move(runBegan)
		p.ran = p.goal.hash
		s.emit(Run{p.job()})
	}
}

// RunSlow says that a run is taking a while.
type RunSlow struct{ Key queue.Key }

// apply has the Namespace say what it waits for. Under overload every run is slow, so one that says so already is left alone for longer.
func (e RunSlow) apply(s *State) {
	if ns := s.find(e.Key.Namespace); ns != nil {
		var after time.Duration
		if ns.phase() == v1alpha1.PhasePending && ns.hasCondition("", v1alpha1.ConditionOnboarded) {
			after = slowStatus * time.Duration(len(ns.parts))
		}
		s.emit(ScheduleStatus{Namespace: ns.name, After: after})
	}
}

// RunEnded makes a run's outcome the part's status.
type RunEnded struct {
	Job    Job
	Result Result
	Err    error
}

func (e RunEnded) apply(s *State) {
	p, c := e.Job.part, e.Job.part.component
	if s.components[c.name] != c {
		return
	}
	// If the name has started afresh meanwhile, its goals were set without what this run has made.
	if s.part(e.Job.Key) == p {
		p.finish(e)
		// As a rule no goal changes. To work each out after each run would grow with the square of the Components.
		if ns := p.namespace; p.goal.action == provision && ns.loop == nil && !ns.anyPart((*part).depends) && p.nextGoal() == p.goal {
			s.scheduleStatus(ns, p.demand.Priority)
			return
		}
	}
	s.reconcile(s.namespace(e.Job.Key.Namespace), Demand{p.demand.Priority, queue.TriggerNamespace})
}

func (p *part) finish(e RunEnded) {
	c, counts := p.component, p.state != superseded
	p.move(runEnded)
	p.recheck = len(e.Result.Altered) > 0 || (e.Err != nil && p.recheck)
	p.notePatch(e.Result.PatchedNamespace)
	switch {
	case p.goal != e.Job.goal || c.rights != e.Job.rights || errors.Is(e.Err, ErrOvertaken):
		// The outcome is about inputs that are no more. Whatever is wanted now has a message of its own.
	case errors.Is(e.Err, ErrRemovalHeld):
		p.showHeld()
	case e.Err != nil:
		p.showFailure(cause.Reason(e.Err), e.Err.Error())
		c.emit(Redeliver{})
	case counts && e.Job.Remove && len(p.records()) > 0: // one has landed since the run looked
		p.request(p.demand)
	case counts:
		done := "Provisioned " + count(e.Result.Objects, "object")
		if p.recheck {
			done += nsmeta.AlteredLead + strings.Join(e.Result.Altered, "; ")
		}
		if p.showSuccess(e.Result.Waiting, done); e.Result.Objects > 0 {
			c.guard.Stays(p.namespace.name)
		}
	}
}

// Answered says that a message is acked or, with a RetryIn, given back.
type Answered struct {
	Key     queue.Key
	RetryIn time.Duration
}

func (e Answered) apply(s *State) {
	if c := s.components[e.Key.Component]; c != nil {
		c.settledAt = s.now
	}
	if p := s.part(e.Key); p != nil {
		p.movedAt = s.now
		if !p.isQueued() {
			p.notBefore = s.now.Add(e.RetryIn)
		}
	}
}
