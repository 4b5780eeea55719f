package dispatch

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	firstDelay = 250 * time.Millisecond
	lastDelay  = 30 * time.Second
	// maxRetryAfter bounds the delay that a server may ask for.
	maxRetryAfter = time.Hour
)

// Outcome is how one call of Handle ended.
type Outcome struct {
	Work    queue.Work
	Attempt int
	Err     error
	// RetryIn is the delay of the NAK, or zero if there is none.
	RetryIn time.Duration
}

// Backoff returns the jittered delay after a failed attempt, counted from 1.
func Backoff(attempt int) time.Duration {
	delay := min(firstDelay<<min(max(attempt-1, 0), 10), lastDelay)
	return (delay - rand.N(delay/5)).Round(time.Millisecond)
}

func (d *Dispatcher) handle(work queue.Work, w *Worker) error {
	ctx, cancel := context.WithTimeout(context.WithValue(d.handlerCtx, workerKey{}, w), d.Deadline)
	defer cancel()
	return Recovering(d.Log, func() error { return d.Handle(ctx, work) })
}

// Recovering calls f, and turns a panic into an error. Only the log gets the stack.
func Recovering(log *zap.Logger, f func() error) (err error) {
	defer func() {
		if value := recover(); value != nil {
			log.Error("A handler panicked", zap.Stack("stack"))
			err = cause.New(v1alpha1.ReasonPanic, fmt.Errorf("panic: %v", value))
		}
	}()
	return f()
}

// settle is the one place that decides between ack, NAK and terminate.
func (d *Dispatcher) settle(delivery *queue.Delivery, err error) {
	work := delivery.Work
	outcome := Outcome{Work: work, Attempt: delivery.Attempt, Err: err}
	if err == nil {
		d.Settled(d.handlerCtx, outcome)
		d.check(delivery, delivery.Ack())
		return
	}

	log := d.Log.With(zap.String("namespace", work.Namespace), zap.Int("attempt", delivery.Attempt), zap.Error(err))
	reason := cause.Reason(err)
	switch bad, unreadable := errors.AsType[*queue.BadMessageError](err); {
	case unreadable:
		log.Warn("Terminated a message that cannot be read", zap.String("reason", bad.Reason), zap.Uint64("sequence", delivery.Sequence))
		metrics.Terminated.WithLabelValues(work.Component, bad.Reason).Inc()
		d.check(delivery, delivery.Terminate(cause.Message(err.Error())))
	case d.handlerCtx.Err() != nil:
		log.Info("Gave a message back at shutdown")
		d.check(delivery, delivery.Nak(firstDelay))
	case reason == v1alpha1.ReasonPermanentFailure:
		log.Warn("Part failed, and waits for the next change", zap.String("reason", reason))
		metrics.Failures.WithLabelValues(work.Component, reason).Inc()
		metrics.Terminated.WithLabelValues(work.Component, reason).Inc()
		d.Settled(d.handlerCtx, outcome)
		d.check(delivery, delivery.Terminate(cause.Message(err.Error())))
	default:
		outcome.RetryIn = max(Backoff(delivery.Attempt), min(cause.RetryAfter(err), maxRetryAfter))
		log.Warn("Part failed, and will be redelivered", zap.String("reason", reason), zap.Stringer("retryIn", outcome.RetryIn))
		metrics.Failures.WithLabelValues(work.Component, reason).Inc()
		metrics.Redeliveries.WithLabelValues(work.Component, reason).Inc()
		d.Settled(d.handlerCtx, outcome)
		d.check(delivery, delivery.Nak(outcome.RetryIn))
	}
}

// check logs an answer that did not reach JetStream. That loses nothing: AckWait brings the message back.
func (d *Dispatcher) check(delivery *queue.Delivery, err error) {
	if err != nil {
		d.Log.Debug("Cannot answer JetStream", zap.String("namespace", delivery.Work.Namespace), zap.Error(err))
	}
}
