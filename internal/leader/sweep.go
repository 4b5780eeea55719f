package leader

import (
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// sweepSample is how many parts the sweep's log line names.
const sweepSample = 20

// sweepEvery sweeps on the interval, and whenever the queue may have lost messages.
func (l *Leader) sweepEvery(ctx context.Context) {
	ticker := time.NewTicker(l.SweepInterval)
	defer ticker.Stop()
	l.sweepNow.send()
	for failing := false; ; {
		select {
		case <-ctx.Done():
			return
		case <-l.sweepNow:
		case <-ticker.C:
			l.send(core.Tick{})
		}
		err := l.sweep(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			l.Log.Warn("Cannot sweep", zap.Error(err))
		}
		failing = err != nil
	}
}

func (l *Leader) sweep(ctx context.Context) error {
	began := time.Now()
	queued, last, err := l.Queue.Queued(ctx)
	if err != nil {
		return err
	}
	l.mu.Lock()
	swept := core.Swept{Began: began, InStream: queued, InProcess: map[queue.Key]bool{}}
	for _, c := range l.components {
		for _, namespace := range slices.Concat(c.outbox.held(), c.dispatcher.Held()) {
			swept.InProcess[c.key(namespace)] = true
		}
	}
	outcome := ask(l, swept)
	l.mu.Unlock()
	if keys := outcome.Republished; len(keys) > 0 {
		l.Log.Info("Sweep republishes parts that have no message on its way",
			zap.Int("count", len(keys)), zap.Stringers("parts", keys[:min(len(keys), sweepSample)]))
	}
	for _, key := range outcome.Withdraw {
		err = errors.Join(err, l.Queue.Withdraw(ctx, key, last))
	}
	// What no longer has a part, a Component or a failure behind it leaves NATS.
	err = errors.Join(err, l.Queue.DropStranded(ctx, queued, l.awaits), l.Queue.Tidy(ctx, l.hasComponent))
	failing, listErr := l.Queue.Failing(ctx)
	for key := range failing {
		l.mu.Lock()
		recovered := !l.state.Failing(key)
		l.mu.Unlock()
		if recovered {
			err = errors.Join(err, l.Queue.ClearFailure(ctx, key))
		}
	}
	return errors.Join(err, listErr)
}

func (l *Leader) awaits(key queue.Key) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	c := l.components[key.Component]
	return c == nil || l.state.Awaits(key) || c.outbox.holds(key.Namespace) || c.dispatcher.Holds(key.Namespace)
}

func (l *Leader) hasComponent(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.components[name] != nil
}
