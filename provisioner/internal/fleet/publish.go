package fleet

import (
	"context"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
)

// publish sends a part's message, unless a run has begun since it was asked for.
func (c *component) publish(ctx context.Context, namespace string, trigger queue.Trigger) error {
	c.mu.Lock()
	p := c.partIn(namespace)
	if p == nil || !p.due || !p.goal.takesWork() {
		c.setQueueError(&c.publishErr, nil) // if it was this part's, nothing is held up now
		c.mu.Unlock()
		c.feed.Done(namespace)
		return nil
	}
	tenant, g, external := p.namespace.tenant(), p.goal, c.external()
	c.mu.Unlock()

	work := queue.Work{
		Key: p.key(), Action: queue.Provision, Trigger: trigger,
		UID: tenant.UID, OnboardingID: tenant.OnboardingID,
	}
	if g.action == remove {
		work.Action = queue.Remove
	}
	var err error
	if external {
		err = c.handOver(ctx, p, g, work, tenant)
	} else {
		err = c.Queue.Publish(ctx, work)
	}
	if ctx.Err() != nil {
		return err
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	p.movedAt = time.Now()
	c.setQueueError(&c.publishErr, err)
	return err
}

// keepDurable serves the Component's durable until ctx ends: here, or for an external one by leaving it alone.
func (c *component) keepDurable(ctx context.Context, external bool, known func()) {
	durable := queue.Durable{Component: c.name, Make: true, Changed: func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.setQueueError(&c.durableErr, err)
		if err == nil {
			c.sweepNow.send()
		}
		known()
	}}
	if !external {
		durable.Deliver = c.dispatcher.Deliver
	}
	c.Queue.Keep(ctx, durable)
}

// setQueueError logs the start and the end of an outage, and has the parts that it holds up say so.
func (c *component) setQueueError(field *error, err error) {
	before := c.queueErr()
	*field = err
	switch after := c.queueErr(); {
	case before == nil && after != nil:
		c.log.Warn("Work cannot be queued; trying again", zap.Error(after))
		for p := range c.parts() {
			if p.inProgress() {
				c.scheduleStatus(p.namespace, feed.Fleet)
			}
		}
	case before != nil && after == nil:
		c.log.Info("Work is queued again")
	default:
		return
	}
	c.changed.send()
}

func (c *component) queueErr() error {
	if c.durableErr != nil {
		return c.durableErr
	}
	return c.publishErr
}
