package core

import (
	"errors"
	"time"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// subscriberPatience is how long a subscriber has to report before the namespace says whom it waits for.
	subscriberPatience = time.Second
	// maxSubscriberParams keeps a message under the queue's limit, even if JSON escapes every byte.
	maxSubscriberParams = 32 << 10
)

func subscriberParams(revision *nsmeta.Revision, inputs nsmeta.Inputs) (map[string]string, error) {
	params, err := revision.Params(inputs)
	size := 0
	for _, value := range params {
		size += len(value)
	}
	if size > maxSubscriberParams {
		return nil, cause.New(v1alpha1.ReasonInvalidParameter, errors.New("the parameters are larger than the limit of 32 KiB for an external Component"))
	}
	return params, err
}

// owedTo returns a UID, of another tenant than the one given, whose removal an external subscriber has yet to confirm.
func (p *part) owedTo(except Tenant) string {
	for _, record := range p.records() {
		spared := except.UID != "" && (record.IsOf(except) || record.OnboardingID == "") // the latter until it is migrated
		if p.component.external() && !spared {
			return record.UID
		}
	}
	return ""
}

// handOver takes an external part one step towards its message.
func (p *part) handOver(work queue.Work, live *Live) PublishStep {
	c, ns, g := p.component, p.namespace, p.goal
	p.losses, p.lingers, p.unsurveyed = nil, false, time.Time{} // from before the Component changed sides
	if g.action == provision {
		// The record comes first, so that the removal is owed whatever happens next.
		tenant, records := ns.tenant(), p.records()
		if len(records) != 1 || records[0].UID != tenant.UID || !records[0].External || records[0].OnboardingID != tenant.OnboardingID {
			return PublishStep{StoreRecord: &tenant}
		}
		work.Params, _ = subscriberParams(g.revision, ns.inputs()) // with an error, the goal would be to fail
	} else if step, ready := p.prepareRemoval(live); ready {
		work.UID, work.OnboardingID = g.owed, ""
	} else {
		return step
	}
	reported := p.status.Reason == v1alpha1.ReasonSubscriberFailed || p.status.Reason == v1alpha1.ReasonPermanentFailure
	if nsmeta.HasTooMuch(p.status.Reason) || (p.is(v1alpha1.PhaseFailed) && !reported) {
		p.showWaiting()
	}
	if !p.announced() {
		p.showOutstanding()
		p.move(deferred)
		c.emit(ScheduleStatus{ns.name, p.demand.Priority, 0})
		return PublishStep{}
	}
	if ns.stored != nil {
		work.ResourceVersion = ns.stored.ResourceVersion
	}
	work.Hash, p.ran = g.hash.String(), g.hash
	p.move(handedOver)
	c.emit(ScheduleStatus{ns.name, Background, subscriberPatience})
	return PublishStep{Publish: &work}
}

// prepareRemoval reports whether the subscriber can be asked now, or else what comes first.
func (p *part) prepareRemoval(live *Live) (step PublishStep, ready bool) {
	c, ns, g := p.component, p.namespace, p.goal
	if ns.stored != nil {
		live = &Live{UID: string(ns.stored.UID), Gone: ns.gone()}
	}
	switch {
	case live == nil: // a watch that lags must cause no removal
		return PublishStep{LookUp: true}, false
	case live.Concerns:
	case g.owed == "":
		p.showSuccess(Result{})
	case c.orphans():
		return PublishStep{DeleteRecord: g.owed}, false
	case live.Gone || g.owed != live.UID:
		return step, true
	case c.admitRemoval(ns.name):
		step.StoreRemovals = RemovalsDue{c.name}.answer(c.State) != nil
		return step, !step.StoreRemovals
	default:
		p.showHeld()
	}
	p.move(handedOver)
	c.reconcile(ns, Demand{p.demand.Priority, queue.TriggerNamespace})
	return step, false
}

// announced reports whether the stored Namespace shows which way the part is going. No
// message goes out before it does, because the replicas that do not get it have only the Namespace to go by.
func (p *part) announced() bool {
	ns := p.namespace
	if ns.gone() || (p.goal.action == remove && p.goal.owed != string(ns.stored.UID)) {
		return true
	}
	shown := p.stored()
	return shown.Phase != "" && shown.Leaving() == (p.goal.action == remove) && shown.Reason != v1alpha1.ReasonRemovalHeld
}

func (p *part) resumeHandover() {
	if p.state == announcing && p.announced() {
		p.request(p.demand)
	}
}

// HandoverFailed says that the API server has failed an answer to PublishDue, which comes again.
type HandoverFailed struct {
	Key queue.Key
	Err error
}

func (e HandoverFailed) apply(s *State) {
	if p := s.part(e.Key); p != nil && p.isQueued() {
		reason := cause.Reason(e.Err)
		s.emit(Log{Key: e.Key, Warning: true, Message: "Part failed, and will be tried again", Reason: reason, Error: e.Err.Error()})
		s.emit(CountFailure{Component: e.Key.Component, Reason: reason})
		p.showFailure(reason, e.Err.Error())
		s.reconcile(p.namespace, p.demand)
	}
}
