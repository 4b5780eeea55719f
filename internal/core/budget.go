package core

import (
	"cmp"
	"time"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Each Component has a budget.Ledger. This file tells it what the core knows, and runs the parts that it names.

// doubtInterval is how often a share is looked at that is kept for a write which may be on its way.
const doubtInterval = 5 * time.Second

// maxBudgetAge is how long ago a budget may have been read, for a raise that was asked for before that.
const maxBudgetAge = 2 * time.Second

// QuotaChanged tells of a quota of a part's that counts in a budget. Quota is nil once it no longer does.
type QuotaChanged struct {
	Key   queue.Key
	Name  string
	Quota *budget.Quota
}

func (e QuotaChanged) apply(s *State) {
	if c := s.components[e.Key.Component]; c != nil {
		c.ledger.SetQuota(e.Key.Namespace, e.Name, e.Quota)
		c.tellStanding(cmp.Or(s.find(e.Key.Namespace), &namespace{name: e.Key.Namespace}), s.part(e.Key))
	}
}

// ShareAsked comes before a run's writes, if the Job is InBudget. Ask is nil if it renders no quota.
type ShareAsked struct {
	Job Job
	Ask *budget.Ask
}

func (e ShareAsked) answer(s *State) budget.Verdict {
	p := s.part(e.Job.Key)
	if p == nil || p.goalNumber != e.Job.GoalNumber { // the run for the new goal will ask
		return budget.Verdict{Deferred: true}
	}
	return p.component.ledger.Decide(p.namespace.name, s.Placed(p.namespace.name, e.Ask), s.now)
}

// Placed fills in whether a namespace's ask, which may be nil, Arrives from another budget.
func (s *State) Placed(namespace string, ask *budget.Ask) *budget.Ask {
	if ask == nil {
		return nil
	}
	if giver := s.part(queue.Key{Component: ask.From, Namespace: namespace}); giver != nil {
		ask.Arrives = !giver.goal.member && !giver.component.deleting() && giver.component.object.Spec.Budget != nil
	}
	return ask
}

// asksShare also holds for a part that waits for the wave which brings the budget, since its quota counts already.
func (p *part) asksShare() bool {
	return p != nil && p.goal.action == provision && (p.goal.revision.Budgeted || cmp.Or(p.component.latest, p.goal.revision).Budgeted)
}

// tellStanding takes nil for a part that does not exist.
func (c *component) tellStanding(ns *namespace, p *part) {
	if c.started && (c.ledger.Has(ns.name) || c.ledger.Expects(ns.name) || p.asksShare()) {
		c.ledger.SetStanding(ns.name, ns.inputs().UID, ns.standing(p), p.asksShare())
	}
}

func (ns *namespace) standing(p *part) budget.Standing {
	switch {
	case p != nil && p.component.deleting(): // the budget ends with it
		return budget.Emptied
	case ns.gone():
		return budget.StandingOfDeleted(ns.stored)
	case p != nil && p.goal.member && (p.goal.revision == nil || p.goal.revision.Budgeted || p.asksShare()):
		return budget.Member
	default:
		return budget.Out
	}
}

func (c *component) tellClaim(key queue.Key, own bool) {
	var claim budget.Claim
	for _, record := range c.records[key] {
		claim = claim.With(record.Claim)
	}
	c.ledger.SetClaim(key.Namespace, claim, own, c.now)
}

// expectAsk is for a new leader or a new revision, which must hear from all of a group before it hands any of it out.
func (p *part) expectAsk() {
	if c := p.component; p.asksShare() {
		c.ledger.Expect(p.namespace.name)
		c.askSift()
	}
}

// noteAsk takes what a sift has rendered.
func (p *part) noteAsk(r Rendering) {
	c, name := p.component, p.namespace.name
	switch {
	case !p.asksShare():
	case r.Unsure != nil && !c.ledger.Expects(name):
	// A run tells what the sift could not. And the message of one that is refused names the budget, so it must follow that.
	case r.Unsure != nil, c.ledger.SetAsk(name, c.Placed(name, r.Ask)) && p.isOverBudget():
		p.request(Demand{Background, queue.TriggerCheck})
	}
}

func (p *part) isOverBudget() bool { return p.status.Reason == v1alpha1.ReasonOverBudget }

// serveBudgets ends each event. A part that fails for another reason is left to its retry.
func (s *State) serveBudgets() {
	if !s.started {
		return
	}
	for _, c := range s.ordered {
		due := c.ledger.Due(s.now)
		demand := Demand{Urgent, queue.TriggerCheck}
		if len(due) >= Widely {
			demand.Priority = Background
		}
		for _, name := range due {
			if p := s.part(queue.Key{Component: c.name, Namespace: name}); p != nil && !p.isQueued() && (!p.is(v1alpha1.PhaseFailed) || p.isOverBudget() || p.isRunning()) {
				p.request(demand)
			}
		}
		if !c.willEndDoubts && c.ledger.HasDoubts() {
			c.willEndDoubts = true
			s.emit(Timer{doubtInterval, doubtsDue{c.name}})
		}
	}
}

type doubtsDue struct{ component string }

func (e doubtsDue) apply(s *State) {
	if c := s.components[e.component]; c != nil {
		c.willEndDoubts = false
		c.ledger.EndDoubts()
	}
}
