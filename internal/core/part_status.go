package core

import (
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func (p *part) show(phase v1alpha1.Phase, reason, message string) {
	if phase != p.status.Phase || message != p.status.Message {
		p.component.statusChanged()
	}
	p.status = nsmeta.Part{Component: p.component.name, Phase: phase, Reason: reason, Message: message, Hash: p.status.Hash}
}

func (p *part) waitingPhase() v1alpha1.Phase {
	if p.goal.member {
		return v1alpha1.PhasePending
	}
	return v1alpha1.PhaseRemoving
}

// showOutstanding takes back an Active. A failure stands until a run says otherwise.
func (p *part) showOutstanding() {
	// A subscriber's replicas read from the part which way it is going.
	turned := p.component.external() && p.status.Leaving() != (p.goal.action == remove)
	if !p.is(v1alpha1.PhaseFailed) || turned {
		p.showWaiting()
	}
}

// showUntried takes back an Active once a change is long in coming. As a rule the Component's status alone tells of it.
func (p *part) showUntried() {
	if p.untried && p.is(v1alpha1.PhaseActive) && p.goal.takesWork() {
		p.showWaiting()
	}
}

func (p *part) showWaiting() {
	reason, message := v1alpha1.ReasonOutstanding, "Its work is not done yet"
	switch subscriber := "Waiting for a subscriber of the durable " + p.component.name; {
	case !p.goal.member && p.goal.owed != "":
		reason, message = v1alpha1.ReasonRemoving, subscriber+" to confirm the removal"
	case !p.goal.member:
		reason, message = v1alpha1.ReasonRemoving, "Its objects are being removed"
	case p.goal.owed != "":
		reason, message = v1alpha1.ReasonWaitingForSubscriber, subscriber+" to remove an earlier namespace of this name"
	case p.component.external():
		reason, message = v1alpha1.ReasonWaitingForSubscriber, subscriber+", in the NATS stream "+queue.WorkStream+", to report"
	}
	p.show(p.waitingPhase(), reason, message)
}

func (p *part) showHeld() {
	p.show(p.waitingPhase(), v1alpha1.ReasonRemovalHeld, p.heldMessage())
	p.status.Hash = p.goal.hash
}

func (p *part) heldMessage() string {
	return "Too many namespaces would lose objects of this Component; to go on, " + removals.HowToApprove(p.component.name)
}

// showLeft is for work that met no error, and has left something that should go.
func (p *part) showLeft(result Result) {
	reason := v1alpha1.ReasonLeftOver
	switch pending := p.anyLoss((*loss).pending); {
	case result.Waiting != "":
		reason = v1alpha1.ReasonWaitingForObject
	case p.guardHolds || p.dataHeld() || (pending && p.isHeld()): // the last as after a restart
		reason, result.Waiting = v1alpha1.ReasonRemovalHeld, p.heldMessage()
	case pending:
		reason = v1alpha1.ReasonRemovalDelayed
	}
	p.show(p.waitingPhase(), reason, cause.Message(strings.TrimPrefix(result.Waiting+". "+result.Left, ". ")))
	p.status.Hash = p.goal.hash
}

func (p *part) isHeld() bool { return p.status.Reason == v1alpha1.ReasonRemovalHeld }

func sameError(a, b string) bool { return cause.WithoutIDs(a) == cause.WithoutIDs(b) }

// showFailure keeps the message of an error that only repeats itself, so that a retry writes nothing.
func (p *part) showFailure(reason, message string) {
	c, old, wasFailing := p.component, p.status, p.is(v1alpha1.PhaseFailed)
	p.logResync(Log{Warning: true, Message: "Resync still fails", Reason: reason})
	if message = cause.Message(message); wasFailing && old.Reason == reason && old.Hash == p.goal.hash && sameError(old.Message, message) {
		return
	}
	if c.external() && old.Hash.Revision != p.goal.hash.Revision {
		c.statusChanged() // which lists the revisions in use
	}
	p.show(v1alpha1.PhaseFailed, reason, message)
	p.status.Hash = p.goal.hash
	if p.onTrial() && (!wasFailing || old.RegressedFrom == c.stable.baseline) {
		p.status.RegressedFrom = c.stable.baseline
		c.emit(ScheduleSync{c.name, true}) // it may halt the rollout, which must not wait
	}
}

// showSuccess is for work that met no error.
func (p *part) showSuccess(result Result) {
	c, done := p.component, "Provisioned "+count(result.Objects, "object")
	if !p.logResync(Log{Message: "Resync succeeded"}) && p.is(v1alpha1.PhaseFailed) {
		c.emit(Log{Key: p.key(), Message: "Part recovered"})
	}
	c.guard.Done(p.namespace.name, !p.goal.member, c.now)
	p.status.Hash = p.goal.hash
	switch {
	case !p.goal.member:
		// With nothing to show and no objects, its next goal is none. The watch may be slow to agree.
		if p.status = (nsmeta.Part{}); !c.external() {
			delete(c.objects, p.namespace.name)
		}
	case c.external():
		p.show(v1alpha1.PhaseActive, v1alpha1.ReasonProvisioned, "Reported Active by its subscriber")
	case result.Waiting != "":
		p.show(v1alpha1.PhasePending, v1alpha1.ReasonWaitingForObject, cause.Message(result.Waiting))
	case len(result.Altered) > 0:
		done += ", but admission changes or drops " + strings.Join(result.Altered, "; ")
		p.show(v1alpha1.PhaseActive, v1alpha1.ReasonAltered, cause.Message(done))
	default:
		p.show(v1alpha1.PhaseActive, v1alpha1.ReasonProvisioned, done)
	}
}

// logResync tells how a run ended, if it was the sweep that asked for it.
func (p *part) logResync(line Log) bool {
	swept := p.demand.Trigger == queue.TriggerSweep
	if line.Key = p.key(); swept {
		p.demand.Trigger = queue.TriggerCheck
		p.component.emit(line)
	}
	return swept
}
