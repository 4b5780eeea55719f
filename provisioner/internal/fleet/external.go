package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// subscriberPatience is how long a subscriber has to report before the namespace says whom it waits for.
const subscriberPatience = time.Second

// handOver publishes an external part's work. The record comes first, so that the removal is owed whatever happens next.
func (c *component) handOver(ctx context.Context, p *part, g goal, work queue.Work) error {
	var err error
	if g.action == remove {
		var send bool
		if send, err = c.prepareRemoval(ctx, p, g); !send {
			return err
		}
		work.UID, work.OnboardingID = g.owed, ""
	} else if record := c.records.For(work.Key, work.UID); !record.External {
		record.External = true
		if err := c.records.Save(ctx, record); err != nil {
			return err
		}
	}

	c.mu.Lock()
	if p.goal != g {
		// The new goal has a request of its own, but may not know of the record.
		c.revisit(c.namespace(work.Namespace), c.partIn(work.Namespace), why{p.lane, queue.TriggerNamespace})
		c.mu.Unlock()
		return nil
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
		p.due = false
		if err == nil {
			p.succeed("", "")
			p.removed = p.removed && p.owedTo("") == ""
		} else if errors.Is(err, worker.ErrRemovalHeld) {
			p.showHeld()
		}
	}
	c.reconsider(c.namespace(job.Namespace.Name), why{p.lane, queue.TriggerNamespace})
	return false, nil
}

// takeReport makes a subscriber's word the part's state. Its error says why a report was ignored.
func (f *Fleet) takeReport(report queue.Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), kube.RequestTimeout)
	defer cancel()
	f.mu.Lock()
	p, err := f.reportedPart(report)
	f.mu.Unlock()
	if err != nil {
		f.Log.Debug("Ignored a report", zap.String("namespace", report.Namespace), zap.String("component", report.Component), zap.Error(err))
		return err
	}
	c := p.component
	c.feed.Done(report.Namespace)
	if report.Result == queue.ResultRemoved {
		if err := f.records.Delete(ctx, f.records.For(report.Key, report.UID)); err != nil {
			c.log.Warn("Cannot take a removal off the record; the sweep will ask again", zap.String("namespace", report.Namespace), zap.Error(err))
			return err
		}
	}

	f.mu.Lock()
	var failure *queue.Failure
	if _, err = f.reportedPart(report); err == nil {
		failure = p.take(report)
	}
	published := p.failurePublished
	p.failurePublished = failure != nil
	f.reconsider(f.namespace(report.Namespace), why{p.lane, queue.TriggerNamespace})
	f.mu.Unlock()
	c.noteFailure(ctx, report.Key, failure, published)
	return err
}

func (f *Fleet) reportedPart(report queue.Report) (*part, error) {
	c := f.components[report.Component]
	if c == nil || !c.external() {
		return nil, fmt.Errorf("there is no external Component %s", report.Component)
	}
	p := c.partIn(report.Namespace)
	switch {
	case p == nil || !p.goal.takesWork():
		return nil, errors.New("no work is wanted in that namespace")
	case report.UID != cmp.Or(p.goal.owed, p.namespace.inputs().UID):
		return nil, errors.New("the uid is not that of the namespace")
	case report.Hash != p.goal.hash.String():
		return nil, errors.New("the hash is not the latest")
	case p.state.Reason == marks.ReasonRemovalHeld:
		return nil, worker.ErrRemovalHeld
	case report.Result != queue.ResultFailed && (report.Result == queue.ResultRemoved) != (p.goal.action == remove):
		return nil, fmt.Errorf("the result %s does not answer the message", report.Result)
	default:
		return p, nil
	}
}

// take returns the Failure to publish, if the report is of one.
func (p *part) take(report queue.Report) *queue.Failure {
	p.movedAt, p.ran = time.Now(), p.goal.hash
	if report.Result != queue.ResultFailed {
		p.succeed("", "Reported Active by its subscriber")
		p.removed = p.removed && p.owedTo("") == ""
		return nil
	}
	reason, message := cause.SubscriberFailed, cause.Message(cmp.Or(report.Message, "The subscriber failed, and gave no message"))
	if report.Permanent {
		reason = cause.Permanent
	} else {
		metrics.Redeliveries.WithLabelValues(report.Component, reason).Inc()
	}
	metrics.Failures.WithLabelValues(report.Component, reason).Inc()
	p.log().Warn("A subscriber reports a failure", zap.Int("attempt", report.Attempt), zap.String("reason", reason), zap.String("error", message))
	p.fail(reason, message)
	return &queue.Failure{Key: report.Key, Attempt: report.Attempt, RetryIn: cause.Message(report.RetryIn), Reason: reason, Message: message}
}

func (f *Fleet) refuseReport(key queue.Key, err error) {
	f.mu.Lock()
	if f.components[key.Component] == nil {
		key.Component = "" // anyone may name any, and a label's values must stay few
	}
	f.mu.Unlock()
	reason := queue.Malformed
	if bad, ok := errors.AsType[*queue.BadMessageError](err); ok {
		reason = bad.Reason
	}
	metrics.Terminated.WithLabelValues(key.Component, reason).Inc()
	f.Log.Warn("Refused a report that cannot be read", zap.String("namespace", key.Namespace), zap.String("component", key.Component), zap.Error(err))
}
