package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// The bounds on what subscribers can make the leader remember of one part.
const (
	maxFailingReplicas = 16
	maxValidForSeconds = 3600
)

// replicaFailure keeps a part Failed until its replica recovers, or falls silent.
type replicaFailure struct {
	hash    marks.Hash
	message string
	until   time.Time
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
	lane := p.lane
	var failure *queue.Failure
	if p, err = f.reportedPart(report); err == nil {
		failure = p.take(report)
	} else if report.Result == queue.ResultRemoved {
		err = nil // without its record, the part has moved on
	}
	recovered := p != nil && p.failurePublished && p.state.Phase != v1alpha1.PhaseFailed
	if p != nil {
		p.failurePublished = failure != nil || (p.failurePublished && !recovered)
	}
	f.reconsider(f.namespace(report.Namespace), why{lane, queue.TriggerNamespace})
	f.mu.Unlock()
	c.noteFailure(ctx, report.Key, failure, recovered)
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
	reason, message := cause.SubscriberFailed, cause.Message(report.Message)
	message = cmp.Or(message, "The subscriber failed, and gave no message")
	if report.Permanent {
		reason = cause.Permanent
	}
	switch standing := p.standingFailure(report, message); {
	case standing != "":
		p.fail(cause.SubscriberFailed, standing)
	case report.Result == queue.ResultFailed:
		p.fail(reason, message)
	default:
		p.succeed("", "Reported Active by its subscriber")
		p.removed = p.removed && p.owedTo(records.Tenant{}) == ""
		if report.Result == queue.ResultActive {
			p.component.guard.Stays(report.Namespace)
		}
	}
	if report.Result != queue.ResultFailed {
		return nil
	}

	if !report.Permanent {
		metrics.Redeliveries.WithLabelValues(report.Component, reason).Inc()
	}
	metrics.Failures.WithLabelValues(report.Component, reason).Inc()
	p.log().Warn("A subscriber reports a failure", zap.String("replica", report.Replica), zap.Int("attempt", report.Attempt),
		zap.String("reason", reason), zap.String("error", message))
	return &queue.Failure{Key: report.Key, Attempt: report.Attempt, RetryIn: cause.Brief(report.RetryIn), Reason: reason, Message: message}
}

// standingFailure notes a replica's word, and returns the message of a replica that still fails, if there is one.
// It is always the same replica's, so that several which fail in turn cause no writes.
func (p *part) standingFailure(report queue.Report, message string) string {
	h, now := p.handing(), time.Now()
	maps.DeleteFunc(h.failures, func(replica string, f replicaFailure) bool {
		return replica == report.Replica || f.hash != p.goal.hash || f.until.Before(now) || p.goal.action == remove
	})
	if report.Result == queue.ResultFailed && !report.Permanent && report.ValidForSeconds > 0 && len(h.failures) < maxFailingReplicas {
		if h.failures == nil {
			h.failures = map[string]replicaFailure{}
		}
		validFor := time.Duration(min(report.ValidForSeconds, maxValidForSeconds)) * time.Second
		h.failures[report.Replica] = replicaFailure{p.goal.hash, message, now.Add(validFor)}
	}
	if len(h.failures) == 0 {
		return ""
	}
	return h.failures[slices.Min(slices.Collect(maps.Keys(h.failures)))].message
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
