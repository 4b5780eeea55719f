package core

import (
	"cmp"

	"github.com/nsonboard/nsonboard/internal/queue"
)

// PublishDue says that an Enqueue has had its turn. For an external part it comes again after each step but Publish.
type PublishDue struct {
	Key     queue.Key
	Trigger queue.Trigger
	// Live is the answer to LookUp.
	Live *Live
}

// Live is a Namespace that the watch does not show, as the API server has it.
type Live struct {
	// UID is empty if there is none. Gone is also set while it is being deleted.
	UID  string
	Gone bool
	// Concerns means that it has opted in or bears our marks, and so the watch lags.
	Concerns bool
}

// PublishStep is the one thing to do next for a part's message. If it is empty, none is needed now.
type PublishStep struct {
	// Publish is followed by Published.
	Publish *queue.Work
	// LookUp asks for the Namespace as it is in the API server.
	LookUp bool
	// StoreRecord asks that the tenant's record say External. DeleteRecord is the UID of a record.
	StoreRecord  *Tenant
	DeleteRecord string
	// StoreRemovals asks for a RemovalsDue.
	StoreRemovals bool
}

func (e PublishDue) answer(s *State) PublishStep {
	p := s.part(e.Key)
	if p == nil || !p.isQueued() { // a run has begun since it was asked for
		Published{Key: e.Key}.apply(s) // if the last error was this part's, nothing is held up now
		return PublishStep{}
	}
	tenant := p.namespace.tenant()
	work := queue.Work{Key: e.Key, Action: queue.Provision, Trigger: e.Trigger, UID: tenant.UID, OnboardingID: tenant.OnboardingID}
	if p.goal.action == remove {
		work.Action = queue.Remove
	}
	if p.component.external() {
		return p.handOver(work, e.Live)
	}
	return PublishStep{Publish: &work}
}

// Published is the outcome of a Publish. After an error, PublishDue comes again.
type Published struct {
	Key queue.Key
	Err error
}

func (e Published) apply(s *State) {
	if p := s.part(e.Key); p != nil {
		if p.movedAt = s.now; e.Err != nil && p.goal.takesWork() {
			p.move(requested)
		}
	}
	if c := s.components[e.Key.Component]; c != nil {
		c.setQueueError(&c.publishErr, e.Err)
	}
}

// DurableChanged tells whether a Component's durable works.
type DurableChanged struct {
	Component string
	Err       error
}

func (e DurableChanged) apply(s *State) {
	if c := s.components[e.Component]; c != nil {
		c.setQueueError(&c.durableErr, e.Err)
	}
}

func (c *component) queueErr() error { return cmp.Or(c.durableErr, c.publishErr) }

// setQueueError logs the start and the end of an outage, and has the parts that it holds up say so.
func (c *component) setQueueError(field *error, err error) {
	before, key := c.queueErr(), queue.Key{Component: c.name}
	*field = err
	switch after := c.queueErr(); {
	case before == nil && after != nil:
		c.emit(Log{Key: key, Warning: true, Message: "Work cannot be queued; trying again", Error: after.Error()})
		for p := range c.parts() {
			if p.inProgress() {
				c.scheduleStatus(p.namespace, Background)
			}
		}
	case before != nil && after == nil:
		c.emit(Log{Key: key, Message: "Work is queued again"})
	default:
		return
	}
	c.statusChanged()
}
