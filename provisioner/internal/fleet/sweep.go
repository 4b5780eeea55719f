package fleet

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
)

const (
	sweepSample = 20
	// lostAfter is how long past its time a message may lie in the stream before it counts as lost.
	lostAfter = time.Minute
)

// sweepEvery sweeps on the interval, and whenever the queue may have lost messages.
func (f *Fleet) sweepEvery(ctx context.Context) {
	ticker := time.NewTicker(f.SweepInterval)
	defer ticker.Stop()
	f.sweepNow.send()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-f.sweepNow:
		case <-ticker.C:
			f.showOverdue()
		}
		err := f.sweep(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			f.Log.Warn("Cannot sweep", zap.Error(err))
		}
		failing = err != nil
	}
}

// showOverdue has namespaces that have waited long for their turn say so, and ends the wait for a backup.
func (f *Fleet) showOverdue() {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, ns := range f.namespaces {
		if slices.ContainsFunc(ns.parts, (*part).overdue) || (ns.restoring() && ns.restoringUntil(time.Now()) == "") {
			f.writeStatusSoon(ns.name, feed.Fleet, 0)
		}
	}
}

// overdue leaves out a namespace that says Pending and stands in a line that moves:
// in a large burst, a write for each would only make the line longer.
func (p *part) overdue() bool {
	inMovingLine := p.namespace.phase() == v1alpha1.PhasePending && !p.running && time.Since(p.component.settledAt) < overdueAfter
	return p.inProgress() && time.Since(p.movedAt) > overdueAfter && !inMovingLine
}

// sweep republishes each part that is failed or outstanding and has no message
// on its way. It leaves the others, whose back-off a new message would reset.
func (f *Fleet) sweep(ctx context.Context) error {
	began := time.Now()
	queued, err := f.Queue.Queued(ctx)
	if err != nil {
		return err
	}
	f.mu.Lock()
	var lost []string
	for _, ns := range f.namespaces {
		for _, p := range ns.parts {
			if p.unsettled() && p.movedAt.Before(began) && !p.onItsWay(queued[p.key()]) {
				lost = append(lost, p.key().String())
				p.swept = true
				p.request(why{feed.Fleet, queue.TriggerSweep})
			}
		}
	}
	if slices.Sort(lost); len(lost) > 0 {
		f.Log.Info("Sweep republishes parts that have no message on its way",
			zap.Int("count", len(lost)), zap.Strings("parts", lost[:min(len(lost), sweepSample)]))
	}
	f.mu.Unlock()
	return errors.Join(f.withdraw(ctx, queued), f.Queue.DropStranded(ctx, queued, f.awaits), f.tidy(ctx))
}

// awaits reports whether a part's message may still be needed.
func (f *Fleet) awaits(key queue.Key) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.components[key.Component]
	if c == nil || c.external() {
		return true // tidy and withdraw see to those
	}
	p := c.partIn(key.Namespace)
	return c.dispatcher.Holds(key.Namespace) || (p != nil && p.unsettled())
}

func (p *part) unsettled() bool {
	// A permanent failure waits for a change, and a namespace that is gone will have none.
	retried := p.state.Phase == v1alpha1.PhaseFailed && (p.state.Reason != cause.Permanent || p.state.Hash != p.goal.hash || p.goal.gone)
	return p.goal.takesWork() && (p.due || retried || p.inProgress())
}

func (p *part) onItsWay(inStream bool) bool {
	c, name := p.component, p.namespace.name
	if c.feed.Holds(name) || c.dispatcher.Holds(name) || p.awaitsStatus() {
		return true
	}
	// A subscriber may be away for any time, and its message must wait for it.
	return inStream && (c.external() || time.Since(p.movedAt) < p.retryIn+lostAfter)
}

// tidy takes out of NATS what no longer has a Component or a failure behind it.
func (f *Fleet) tidy(ctx context.Context) error {
	err := f.Queue.Tidy(ctx, func(name string) bool {
		f.mu.Lock()
		defer f.mu.Unlock()
		return f.components[name] != nil
	})
	failing, listErr := f.Queue.Failing(ctx)
	for key := range failing {
		if !f.isFailing(key) {
			err = errors.Join(err, f.Queue.ClearFailure(ctx, key))
		}
	}
	return errors.Join(err, listErr)
}

func (f *Fleet) isFailing(key queue.Key) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c := f.components[key.Component]; c != nil {
		p := c.partIn(key.Namespace)
		return p != nil && p.state.Phase == v1alpha1.PhaseFailed && p.goal.takesWork()
	}
	return false
}
