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
	for {
		answers, err := c.update(ctx, due)
		if err == nil && len(answers) == 0 {
			c.outbox.done(namespace)
			return nil
		}
		for _, answer := range answers {
			switch e := answer.(type) {
			case core.Publish:
				if err = c.Queue.Publish(ctx, e.Work); ctx.Err() == nil {
					c.send(core.Published{Key: due.Key, Err: err})
				}
				return err
			case core.LookUp:
				due.Live, err = c.lookUp(ctx, namespace)
			case core.StoreRecord:
				err = c.records.HandOver(ctx, due.Key, e.Tenant)
			case core.DeleteRecord:
				err = c.records.Delete(ctx, c.records.For(due.Key, e.UID))
			}
		}
		if err != nil {
			if ctx.Err() == nil {
				c.send(core.HandoverFailed{Key: due.Key, Err: err})
			}
			return err
		}
	}
}

// takeReport returns why a subscriber's report was ignored, if it was.
func (l *Leader) takeReport(report queue.Report) error {
	ctx, cancel := context.WithTimeout(context.Background(), kube.RequestTimeout)
	defer cancel()
	l.mu.Lock()
	c, answers := l.components[report.Component], l.handle(core.Reported{Report: report})
	l.mu.Unlock()
	var failure *queue.Failure
	for _, answer := range answers {
		switch e := answer.(type) {
		case core.IgnoreReport:
			l.Log.Debug("Ignored a report", zap.String("namespace", report.Namespace), zap.String("component", report.Component), zap.Error(e.Err))
			return e.Err
		case core.DeleteRecord:
			if err := l.records.Delete(ctx, l.records.For(report.Key, e.UID)); err != nil {
				c.log.Warn("Cannot take a removal off the record; the sweep will ask again", zap.String("namespace", report.Namespace), zap.Error(err))
				return err
			}
		case core.PublishFailure:
			failure = &e.Failure
		}
	}
	c.outbox.done(report.Namespace)
	c.noteFailure(ctx, report.Key, failure)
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
