package leader

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// publish sends a part's message, if one is still needed. An external part's takes some steps first.
func (c *component) publish(ctx context.Context, namespace string, trigger queue.Trigger) error {
	due := core.PublishDue{Key: c.key(namespace), Trigger: trigger}
	var err error
	if c.isExternal() { // or else its run sees to that
		err = c.records.Refresh(ctx, due.Key)
	}
	for err == nil {
		switch step := askOf(c, due); {
		case step.Publish != nil:
			if err = c.Queue.Publish(ctx, *step.Publish); ctx.Err() == nil {
				c.send(core.Published{Key: due.Key, Err: err})
			}
			return err
		case step.LookUp:
			due.Live, err = c.lookUp(ctx, namespace)
		case step.StoreRecord != nil:
			err = c.records.HandOver(ctx, due.Key, *step.StoreRecord)
		case step.DeleteRecord != "":
			err = c.records.Delete(ctx, c.records.For(due.Key, step.DeleteRecord))
		case step.StoreRemovals:
			_, err = c.update(ctx, core.RemovalsDue{Component: c.name})
		default:
			c.outbox.done(namespace)
			return nil
		}
	}
	if ctx.Err() == nil {
		c.send(core.HandoverFailed{Key: due.Key, Err: err})
	}
	return err
}

func (c *component) isExternal() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.external
}

// takeReport returns why a subscriber's report was ignored, if it was.
func (l *Leader) takeReport(report queue.Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), kube.RequestTimeout)
	defer cancel()
	l.mu.Lock()
	c, outcome := l.components[report.Component], ask(l, core.Reported{Report: report})
	l.mu.Unlock()
	if err := outcome.Ignored; err != nil {
		l.Log.Debug("Ignored a report", zap.String("namespace", report.Namespace), zap.String("component", report.Component), zap.Error(err))
		return err
	}
	if uid := outcome.DeleteRecord; uid != "" {
		if err := l.records.Delete(ctx, l.records.For(report.Key, uid)); err != nil {
			c.log.Warn("Cannot take a removal off the record; the sweep will ask again", zap.String("namespace", report.Namespace), zap.Error(err))
			return err
		}
	}
	c.outbox.done(report.Namespace)
	c.noteFailure(ctx, report.Key, outcome.Failure)
	return nil
}

func (l *Leader) refuseReport(key queue.Key, err error) {
	if !l.hasComponent(key.Component) {
		key.Component = "" // anyone may name any, and a label's values must stay few
	}
	reason := queue.Malformed
	if bad, ok := errors.AsType[*queue.BadMessageError](err); ok {
		reason = bad.Reason
	}
	metrics.Terminated.WithLabelValues(key.Component, reason).Inc()
	l.Log.Warn("Refused a report that cannot be read", zap.String("namespace", key.Namespace), zap.String("component", key.Component), zap.Error(err))
}
