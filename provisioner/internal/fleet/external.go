package fleet

import (
	"context"
	"errors"
	"time"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// subscriberPatience is how long a subscriber has to report before the namespace says whom it waits for.
const subscriberPatience = time.Second

// handover is what only an external part needs.
type handover struct {
	// deferred is the trigger of a message that waits for the Namespace to show the part.
	deferred queue.Trigger
	// failures holds the latest failure of each replica that has not recovered.
	failures map[string]replicaFailure
}

func (p *part) handing() *handover {
	if p.handover == nil {
		p.handover = &handover{}
	}
	return p.handover
}

func (p *part) awaitsStatus() bool { return p.handover != nil && p.handover.deferred != "" }

// announced reports whether the stored Namespace shows which way the part is going. No
// message goes out before it does, because the replicas that do not get it have only the Namespace to go by.
func (p *part) announced() bool {
	ns := p.namespace
	if ns.gone() || (p.goal.action == remove && p.goal.owed != string(ns.stored.UID)) {
		return true
	}
	shown := marks.PartOf(ns.stored, p.component.name)
	return shown.Phase != "" && shown.Leaving() == (p.goal.action == remove) && shown.Reason != marks.ReasonRemovalHeld
}

// resumeHandover asks again for a message that waited for the status.
func (p *part) resumeHandover() {
	if p.awaitsStatus() && p.announced() {
		because := why{p.lane, p.handover.deferred}
		p.handover.deferred = ""
		p.request(because)
	}
}

// handOver publishes an external part's work. The record comes first, so that the removal is owed whatever happens next.
func (c *component) handOver(ctx context.Context, p *part, g goal, work queue.Work, tenant records.Tenant) error {
	var err error
	if g.action == remove {
		var send bool
		if send, err = c.prepareRemoval(ctx, p, g); !send {
			return err
		}
		work.UID, work.OnboardingID = g.owed, ""
	} else if err := c.recordHandover(ctx, work.Key, tenant); err != nil {
		return err
	}

	c.mu.Lock()
	if p.goal != g {
		// The new goal has a request of its own, but may not know of the record.
		c.revisit(c.namespace(work.Namespace), c.partIn(work.Namespace), why{p.lane, queue.TriggerNamespace})
		c.mu.Unlock()
		return nil
	}
	if p.state.Reason == marks.ReasonRemovalHeld || !p.announced() {
		p.handing().deferred = work.Trigger
		p.showOutstanding()
		p.resumeHandover()
		c.writeStatusSoon(work.Namespace, p.lane, 0)
		c.mu.Unlock()
		c.feed.Done(work.Namespace)
		return nil
	}
	p.handing().deferred = ""
	if stored := p.namespace.stored; stored != nil {
		work.ResourceVersion = stored.ResourceVersion
	}
	work.Hash, p.ran, p.due = g.hash.String(), g.hash, false
	if g.action == provision {
		work.Params, err = subscriberParams(g.revision, p.namespace.inputs())
	}
	c.mu.Unlock()
	if err == nil {
		err = c.Queue.Publish(ctx, work)
	}
	if err != nil {
		c.mu.Lock()
		p.due = true
		c.mu.Unlock()
		return err
	}
	c.writeStatusSoon(work.Namespace, 0, subscriberPatience)
	return nil
}

func (c *component) recordHandover(ctx context.Context, key queue.Key, tenant records.Tenant) error {
	record, err := c.records.Open(ctx, key, tenant)
	if err != nil || record.External {
		return err
	}
	record.External = true
	return c.records.Save(ctx, record)
}

// prepareRemoval reports whether to ask the subscriber. If there is nothing to ask, it ends the removal itself.
func (c *component) prepareRemoval(ctx context.Context, p *part, g goal) (send bool, err error) {
	c.mu.Lock()
	job, unseen := p.job(), p.namespace.stored == nil
	c.mu.Unlock()
	if unseen {
		if err = c.lookUp(ctx, &job); err != nil && !errors.Is(err, errOvertaken) {
			return false, err
		}
	}
	deleted := job.Gone || g.owed != job.Namespace.UID
	switch {
	case err != nil:
	case g.owed == "" || job.Orphan:
		if err := c.records.Delete(ctx, c.records.For(p.key(), g.owed)); err != nil {
			return false, err
		}
	case deleted || (view{c}).MayRemove(job.Namespace.Name):
		return true, nil
	default:
		err = worker.ErrRemovalHeld
	}

	c.feed.Done(job.Namespace.Name)
	c.mu.Lock()
	defer c.mu.Unlock()
	if p.goal == g {
		p.due, p.handing().deferred = false, ""
		if err == nil {
			p.succeed("", "")
			p.removed = p.removed && p.owedTo(records.Tenant{}) == ""
		} else if errors.Is(err, worker.ErrRemovalHeld) {
			p.showHeld()
		}
	}
	c.reconsider(c.namespace(job.Namespace.Name), why{p.lane, queue.TriggerNamespace})
	return false, nil
}

// withdraw takes back the messages that no subscriber should act on any more, which one that fails would retry for ever.
func (f *Fleet) withdraw(ctx context.Context, queued map[queue.Key]bool) error {
	var errs []error
	for key := range queued {
		f.mu.Lock()
		c := f.components[key.Component]
		unwanted := c != nil && c.external() && !c.partIn(key.Namespace).wantsSubscriber()
		f.mu.Unlock()
		if unwanted {
			errs = append(errs, f.Queue.Withdraw(ctx, key))
		}
	}
	return errors.Join(errs...)
}

func (p *part) wantsSubscriber() bool {
	return p != nil && p.goal.takesWork() && p.state.Reason != marks.ReasonRemovalHeld
}
