package subscription

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// redeliveryGrace is how long a replica that failed waits for the redelivery, which may go to another, before it retries by itself.
	redeliveryGrace = time.Second
	// reportSlack is how late a failing replica's next report may be.
	reportSlack = 5 * time.Second
	// overrun is how long past its deadline a call may take before the part says so.
	overrun = time.Second
)

// settled reports a call's outcome, and plans the next.
func (s *subscription) settled(ctx context.Context, outcome dispatch.Outcome) {
	name := outcome.Work.Namespace
	defer s.reconcile(name)
	s.mu.Lock()
	c := s.calls[name]
	s.mu.Unlock()
	if c == nil {
		return
	}
	reported := true
	if !c.cancelled && (outcome.Err != nil || !c.quiet) {
		reported = s.send(ctx, c.report(outcome))
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.calls, name)
	t := c.tenant
	if t == nil {
		return
	}
	t.tried, t.permanent, t.permanentShown = true, false, false
	switch {
	case c.cancelled:
		s.callAgain(name, t, 0) // in case it stays after all
	case outcome.Err == nil:
		t.worked, t.failures = true, 0
		s.callAgain(name, t, wait.Jitter(s.ResyncInterval, 0.1))
	case outcome.RetryIn == 0:
		// It waits for a change only once the part says so.
		t.failures, t.permanent = t.failures+1, reported
		s.callAgain(name, t, dispatch.Backoff(t.failures))
	case c.work.Action == "":
		t.failures++
		s.callAgain(name, t, outcome.RetryIn)
	default:
		t.failures++
		s.callAgain(name, t, outcome.RetryIn+redeliveryGrace)
	}
}

func (c *call) report(outcome dispatch.Outcome) queue.Report {
	report := queue.Report{Key: c.work.Key, UID: c.work.UID, Hash: c.work.Hash, Result: queue.ResultActive}
	switch {
	case outcome.Err != nil:
		report.Result, report.Message, report.Attempt = queue.ResultFailed, cause.Message(outcome.Err.Error()), outcome.Attempt
		if report.Permanent = cause.Reason(outcome.Err) == v1alpha1.ReasonPermanentFailure; !report.Permanent && outcome.RetryIn > 0 {
			report.RetryIn = outcome.RetryIn.String()
			report.ValidForSeconds = int((outcome.RetryIn + 2*time.Since(c.began) + reportSlack).Seconds())
		}
	case c.verb == Remove:
		report.Result = queue.ResultRemoved
	}
	return report
}

// send reports whether the leader answered. If not, the part stays as it is, and the sweep or the next retry makes up for that.
func (s *subscription) send(ctx context.Context, report queue.Report) bool {
	report.Replica = s.replica
	err := s.queue.SendReport(ctx, report)
	if err != nil {
		s.log.Warn("Cannot report to nsonboard", zap.String("namespace", report.Namespace), zap.Error(err))
	}
	return err == nil
}

// watchDeadline fails the part if the subscriber ignores its deadline, since nothing can make it return.
func (s *subscription) watchDeadline(ctx context.Context, c *call) (stop func()) {
	sent := make(chan struct{})
	timer := time.AfterFunc(s.Timeout+overrun, func() {
		defer close(sent)
		err := fmt.Errorf("%s: the subscriber has not returned within its deadline of %s", c.verb, s.Timeout)
		s.log.Error("A call hangs", zap.String("namespace", c.work.Namespace), zap.Error(err))
		s.send(context.WithoutCancel(ctx), c.report(dispatch.Outcome{Err: err}))
	})
	return func() {
		if !timer.Stop() {
			<-sent
			c.quiet = false
		}
	}
}
