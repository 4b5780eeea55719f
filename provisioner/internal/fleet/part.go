package fleet

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
)

// part is one Component in one namespace.
type part struct {
	component *component
	namespace *namespace
	goal      goal
	// state is what the Namespace should show. It starts as what it does show.
	state marks.Part
	// ran is the hash of the latest run that began, or that could not.
	ran marks.Hash

	// due is set from a request until its run begins, and lane is that request's.
	due  bool
	lane feed.Lane
	// running is set during a run, and stale if that run, or the last check of a kept part, may have missed something.
	running, stale bool
	removed        bool
	// unaltered is set while admission is known to have left every object as the manifests say.
	unaltered bool
	// swept asks for the next outcome to be logged as that of a resync.
	swept bool
	// failurePublished says that the queue may hold a Failure to clear.
	failurePublished bool
	// fights counts the repairs that were undone at once.
	fights uint8
	// movedAt is when its message was last asked for, published, or settled; retryIn is that NAK's delay.
	movedAt time.Time
	retryIn time.Duration
	// handover is nil until the part's work is first meant for a subscriber.
	handover *handover
}

func (c *component) newPart(ns *namespace) *part {
	p := &part{component: c, namespace: ns}
	if ns.shows(c.name) {
		p.state = marks.PartOf(ns.stored, c.name)
		p.ran, p.failurePublished = p.state.Hash, p.state.Phase == v1alpha1.PhaseFailed
		p.unaltered = p.state.Phase == v1alpha1.PhaseActive && !strings.Contains(p.state.Message, marks.AlteredLead)
	}
	return p
}

func (p *part) key() queue.Key {
	return queue.Key{Component: p.component.name, Namespace: p.namespace.name}
}

func (p *part) log() *zap.Logger {
	return p.component.log.With(zap.String("namespace", p.namespace.name))
}

// over reports whether there is nothing left to remember.
func (p *part) over() bool {
	return p.goal.action == none && !p.goal.member && !p.running && !p.namespace.shows(p.component.name) &&
		(!p.removed || !p.component.worker.Has(p.namespace.name, false))
}

// inProgress reports whether the part's state is about to change by itself.
func (p *part) inProgress() bool {
	reason := p.state.Reason
	return p.goal.takesWork() && (reason == marks.ReasonOutstanding || reason == marks.ReasonRemoving || reason == marks.ReasonSubscriber)
}

// aim gives the part a goal, and reports whether that is a new one.
func (p *part) aim(g goal, because why) bool {
	old := p.goal
	if g == old {
		return false
	}
	p.goal, p.due, p.stale = g, false, true
	p.removed = p.removed && !g.member
	if g.action == none && old.action == undecided && p.state.Phase == "" {
		return false // the Component has nothing to do with this namespace
	}
	p.component.account(p, old)

	switch g.action {
	case undecided, none:
		p.state, p.ran = marks.Part{}, marks.Hash{}
		p.component.worker.Inventory.Forget(p.namespace.name)
	case keep:
		if p.state.Phase == "" || (p.state.Phase == v1alpha1.PhasePending && p.state.Reason != g.reason) {
			p.show(v1alpha1.PhasePending, g.reason, g.message)
		}
	case wait:
		p.show(p.waitingPhase(), g.reason, g.message)
	case fail:
		// It has had its turn: a halted rollout must not send it back to the revision before.
		p.ran = cmp.Or(g.hash, p.ran)
		p.log().Warn("Part failed", zap.String("reason", g.reason), zap.String("error", g.message))
		metrics.Failures.WithLabelValues(p.component.name, g.reason).Inc()
		p.showFailure(g.reason, g.message, g.hash)
	case provision, remove:
		p.pursue(old.action == undecided && p.state.Hash == g.hash, because)
	}
	return true
}

// pursue asks for the goal's work. Where the stored part is already for this goal, it stands while it is checked.
func (p *part) pursue(stands bool, because why) {
	if !stands {
		p.showOutstanding()
	}
	if phase := p.state.Phase; stands && p.component.external() && (phase == v1alpha1.PhaseActive || phase == v1alpha1.PhaseFailed) {
		return // the subscriber checks its own work, and the sweep finds a lost message
	}
	p.request(because)
}

func (p *part) waitingPhase() v1alpha1.Phase {
	if p.goal.member {
		return v1alpha1.PhasePending
	}
	return v1alpha1.PhaseRemoving
}

// showOutstanding takes back an Active. A failure stands until a run says otherwise.
func (p *part) showOutstanding() {
	subscriber := "a subscriber of the durable " + p.component.name
	// A subscriber's replicas read from the part which way it is going.
	turned := p.component.external() && p.state.Leaving() != (p.goal.action == remove)
	switch {
	case p.state.Phase == v1alpha1.PhaseFailed && !turned:
	case !p.goal.member && p.goal.owed != "":
		p.show(v1alpha1.PhaseRemoving, marks.ReasonRemoving, "Waiting for "+subscriber+" to confirm the removal")
	case !p.goal.member:
		p.show(v1alpha1.PhaseRemoving, marks.ReasonRemoving, "Its objects are being removed")
	case p.goal.owed != "":
		p.show(v1alpha1.PhasePending, marks.ReasonSubscriber, "Waiting for "+subscriber+" to remove an earlier namespace of this name")
	case p.component.external():
		p.show(v1alpha1.PhasePending, marks.ReasonSubscriber, fmt.Sprintf("Waiting for %s, in the NATS stream %s, to report", subscriber, queue.WorkStream))
	default:
		p.show(v1alpha1.PhasePending, marks.ReasonOutstanding, "Its work is not done yet")
	}
}

func (p *part) show(phase v1alpha1.Phase, reason, message string) {
	next := marks.Part{Component: p.component.name, Phase: phase, Reason: reason, Message: message, Hash: p.state.Hash}
	if next.Phase != p.state.Phase || next.Message != p.state.Message {
		p.component.changed.send()
	}
	p.state = next
}

func sameError(a, b string) bool { return cause.Essence(a) == cause.Essence(b) }

// showFailure keeps the message of an error that only repeats itself, so that a retry writes nothing.
func (p *part) showFailure(reason, message string, hash marks.Hash) {
	old := p.state
	wasFailing := old.Phase == v1alpha1.PhaseFailed
	if wasFailing && old.Reason == reason && old.Hash == hash && sameError(old.Message, message) {
		return
	}
	p.show(v1alpha1.PhaseFailed, reason, message)
	p.state.Hash = hash
	c := p.component
	if p.onTrial() && (!wasFailing || old.RegressedFrom == c.stable.Baseline()) {
		p.state.RegressedFrom = c.stable.Baseline()
		c.edited.send() // it may halt the rollout, which must not wait
	}
}

// request asks for a run, unless a message that will start one is already here.
func (p *part) request(because why) {
	if !p.goal.takesWork() {
		return
	}
	if !p.due {
		p.lane = because.lane
	}
	p.due, p.lane, p.movedAt, p.retryIn = true, max(p.lane, because.lane), time.Now(), 0
	if c := p.component; c.external() || !c.dispatcher.Wake(p.namespace.name) {
		c.feed.Add(p.namespace.name, because.lane, because.trigger)
	}
}
