package core

import (
	"cmp"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// ErrOvertaken is no failure of a run. It means that the namespace, or something else that it went by, has changed.
var ErrOvertaken = errors.New("the namespace has changed")

// slowStatus is the time between two writes that only tell of progress, for each part, since the write grows with them.
const slowStatus = 200 * time.Millisecond

// Job is one run for one part.
type Job struct {
	Key       queue.Key
	Remove    bool
	Namespace nsmeta.Inputs
	// RevisionID names what the namespace should have. For a removal it is that of the latest, or empty.
	RevisionID string
	// LatestID names the Component's latest, if that is another and has a budget.
	LatestID string
	// Audience and Orphan are the Component's.
	Audience nsmeta.Audience
	Orphan   bool
	// Gone means that the namespace is terminating or deleted, and takes its contents along.
	// Unseen means that the watch does not show it, so the run must ask the API server before it removes anything.
	Gone, Unseen bool
	// Restoring means that the namespace has come from a backup, whose objects may yet follow.
	// Restored means that the part was in that backup.
	Restoring, Restored bool
	// Origin is the name that the namespace had in its backup, for as long as that may bear on a run.
	// Unclaimed is the note of the part's patches that the backup has brought.
	Origin, Unclaimed string
	// Exiting means that the namespace has opted out, or that the Component is being deleted, and Deleting the latter.
	Exiting, Deleting bool
	// InBudget means that it asks for a share of a budget, or holds one.
	InBudget bool
	// Unproven means that no run of the part is known to have worked on this revision, and Edited that no data has changed since either.
	// Relabelled means that only the namespace has changed.
	Unproven, Edited, Relabelled bool
	// Fresh means that the rest of the commit that brought the revision may yet follow.
	Fresh bool
	// HoldsPods means that pods rely on the part, and GateClosed that they wait for it now.
	HoldsPods, GateClosed bool
	// Settled means that the part has had this revision and these inputs before, and Active that it still shows so.
	Settled, Active bool
	// Now is the time that expired sees.
	Now time.Time
	// Asked comes after all that has led to the run, and at most maxBudgetAge before it.
	Asked time.Time
	// Compare asks whether the rendering is Stale, since the core knows of none to compare it with. Kept also asks what is Missing.
	Compare, Kept bool
	// OnlyAsk is for a sift that is only to find what the part asks of a budget.
	OnlyAsk bool
	// GoalNumber and LastRun tell the core whether the outcome is still of use.
	GoalNumber, LastRun uint64
}

func (p *part) job() Job {
	c, ns, g := p.component, p.namespace, p.goal
	job := Job{
		Key: p.key(), Remove: g.action == remove, Namespace: ns.inputs(), Audience: c.audience, Orphan: c.orphans(),
		Gone: g.gone, Unseen: ns.stored == nil, Restoring: g.restoring, Restored: g.restoring && p.restored, Origin: ns.origin(),
		Exiting: g.exiting, Unproven: p.proven != g.hash.Revision, Relabelled: p.origin == fromNamespace,
		Fresh: c.now.Sub(c.revisedAt) < RemovalDelay, HoldsPods: c.guardsPods, GateClosed: ns.gateClosed(),
		Settled: p.status.Hash == g.hash, Active: p.is(v1alpha1.PhaseActive), GoalNumber: p.goalNumber, LastRun: p.lastRun, Now: c.now,
	}
	job.Compare = job.Settled && job.Active && (p.rendering == nil || p.rendering.Digest == "")
	job.Unclaimed, job.Deleting, job.InBudget = string(ns.unclaimed[c.name]), c.deleting(), c.ledger.Has(ns.name) || p.asksShare()
	job.Asked = slices.MaxFunc([]time.Time{p.movedAt, c.now.Add(-maxBudgetAge)}, time.Time.Compare)
	job.Edited = job.Unproven && p.newDataOn != g.hash.Revision
	if revision := cmp.Or(g.revision, c.latest); revision != nil {
		job.RevisionID = revision.ID
	}
	if c.latest != nil && c.latest.Budgeted && c.latest.ID != job.RevisionID {
		job.LatestID = c.latest.ID
	}
	return job
}

// Result is how a run ended.
type Result struct {
	// Waiting says what the part waits for. It is empty if the part is Active.
	Waiting string
	// Left tells of what the part has yet to remove. Again asks for another run, since what this one went by has changed.
	Left  string
	Again bool
	// Unanswered means that its write of a quota in a budget has failed, and may land all the same.
	Unanswered bool
	// Heirs are the parts that it waits for to take something over. Lingers means that it waits for another part in any way.
	Heirs   []queue.Key
	Lingers bool
	// Borrows means that another Component has had one of its objects.
	Borrows bool
	Objects int
	// Written tells of each object that it has written for Change, which is the answer to Rendered.
	Change  *Change
	Written []string
	// Altered tells of each object of which admission has changed or dropped a field that we enforce.
	Altered []string
	// PatchedNamespace is the resourceVersion that the Namespace has after the run's last patch of it, if there was one.
	PatchedNamespace string
}

// Delivered says that a worker is free for a part's message. Nothing else in the message counts.
// Its answer is the Job to run, if there is one, after which RunEnded follows.
type Delivered struct{ Key queue.Key }

func (e Delivered) answer(s *State) *Job {
	p := s.part(e.Key)
	if p == nil || !p.goal.takesWork() || p.component.external() {
		return nil
	}
	p.move(runBegan)
	s.goals++
	p.ran, p.lastRun, p.reading = p.goal.hash, s.goals, true
	if revision := p.goal.revision; revision == nil || !revision.ReadsData {
		p.rendering = nil
	}
	p.checkTime()
	return new(p.job())
}

// RunSlow says that a run is taking a while.
type RunSlow struct{ Key queue.Key }

// apply has the Namespace say what it waits for. Under overload every run is slow, so one that says so already is left alone for longer.
func (e RunSlow) apply(s *State) {
	if p := s.part(e.Key); p != nil {
		p.unsurveyed = time.Time{} // one that hangs delays no other's removal
		p.showUntried()
	}
	if ns := s.find(e.Key.Namespace); ns != nil {
		var after time.Duration
		if ns.phase() == v1alpha1.PhasePending && ns.hasCondition("", v1alpha1.ConditionOnboarded) {
			after = slowStatus * time.Duration(len(ns.parts))
		}
		s.emit(ScheduleStatus{Namespace: ns.name, After: after})
	}
}

// RunEnded makes a run's outcome the part's status. Its answer says whether a failure stands, and takes a redelivery.
type RunEnded struct {
	Job    Job
	Result Result
	Err    error
}

func (e RunEnded) answer(s *State) (redeliver bool) {
	demand := Demand{Urgent, queue.TriggerNamespace}
	if c := s.components[e.Job.Key.Component]; c != nil {
		c.ledger.RunEnded(e.Job.Key.Namespace, e.Result.Unanswered, s.now)
	}
	// If the name has started afresh meanwhile, its goals were set without what this run has made.
	if p := s.part(e.Job.Key); p != nil && p.isRunning() {
		redeliver, demand.Priority = p.finish(e), p.demand.Priority
		for _, key := range e.Result.Heirs {
			if heir := s.part(key); heir != nil && !heir.isQueued() {
				heir.request(Demand{Background, queue.TriggerCheck})
			}
		}
		ns := p.namespace
		if e.Err == nil && p.asksShare() && !p.goal.revision.Budgeted { // no watch tells what it has made of its quota
			p.expectAsk()
		}
		if e.Err == nil && ns.needsSearch() && (len(ns.strays) > 0 || !ns.restoring()) { // it may have taken one over
			s.emit(Search{})
		}
		// As a rule no goal changes. To work each out after each run would grow with the square of the Components.
		if p.goal.action == provision && ns.loop == nil && !ns.anyPart((*part).depends) && p.nextGoal() == p.goal {
			// A status costs the API server twice what an object does, so one that only notes the new revision goes last.
			if demand.Priority == Background && ns.staysActive() {
				s.emit(TrailStatus{e.Job.Key})
			} else {
				s.scheduleStatus(ns, demand.Priority)
			}
			return redeliver
		}
	}
	s.reconcile(s.namespace(e.Job.Key.Namespace), demand)
	return redeliver
}

func (p *part) finish(e RunEnded) (failed bool) {
	counts := p.state != superseded
	p.move(runEnded)
	p.notePatch(e.Result.PatchedNamespace)
	p.noteWritten(e.Result.Change, e.Result.Written)
	if p.reading = false; p.untried && !p.isQueued() {
		p.untried = false
		p.component.statusChanged()
	}
	p.askSift()
	if p.surveyed(); !e.Job.Remove {
		p.component.providedAt = p.component.now
	}
	if p.goalNumber != e.Job.GoalNumber || errors.Is(e.Err, ErrOvertaken) {
		if e.Result.Again {
			p.request(p.demand)
		}
		return false // the outcome is about inputs that are no more, and whatever is wanted now has a message of its own
	}
	if p.lingers, p.borrows = e.Result.Lingers, e.Result.Borrows; e.Err != nil {
		return p.fail(e.Err, e.Result.Left)
	}
	p.proven, p.contestedAt = e.Job.RevisionID, time.Time{}
	if !e.Job.Restoring {
		delete(p.namespace.unclaimed, p.component.name)
	}
	// A record can land after the run has looked.
	switch left := e.Result.Left != ""; {
	case !counts:
	case e.Result.Again || (e.Job.Remove && !left && len(p.records()) > 0) || p.hasEarlierRecord():
		p.request(p.demand)
	case left:
		p.showLeft(e.Result)
	default:
		if p.showSuccess(e.Result); e.Result.Objects > 0 {
			p.component.guard.Stays(p.namespace.name)
		}
		if p.is(v1alpha1.PhaseActive) && !p.untried {
			p.change = nil
		}
	}
	return false
}

// fail reports whether the error stands. Another Component gets as long to let go as a removal waits.
func (p *part) fail(err error, left string) bool {
	c, blame, message := p.component, cause.BlameOf(err), strings.TrimSuffix(err.Error()+". "+left, ". ")
	if blame == cause.Rival && (p.status.Reason != v1alpha1.ReasonConflict || p.status.Hash != p.goal.hash) {
		p.contestedAt = cmp.Or(p.contestedAt, c.now)
		if until := p.contestedAt.Add(RemovalDelay); c.now.Before(until) {
			p.show(v1alpha1.PhasePending, v1alpha1.ReasonWaitingForObject, cause.Message(message))
			p.status.Hash, p.lingers = p.goal.hash, true
			c.emit(Timer{until.Sub(c.now), patienceEnded{p.key()}})
			return false
		}
	}
	p.missingRules = rulesIn(err)
	if tenants := blame == cause.Tenant || blame == cause.TenantInput; tenants != p.tenantsFault {
		p.tenantsFault = tenants
		c.statusChanged()
	}
	if p.showFailure(cause.Reason(err), message); blame == cause.Tenant {
		p.status.RegressedFrom = ""
	}
	return true
}

type patienceEnded struct{ key queue.Key }

func (e patienceEnded) apply(s *State) {
	if p := s.part(e.key); p != nil && !p.contestedAt.IsZero() {
		p.request(Demand{Background, queue.TriggerCheck})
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
