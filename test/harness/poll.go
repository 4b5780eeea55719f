package harness

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	firstPollDelay = 10 * time.Millisecond
	maxPollDelay   = 250 * time.Millisecond
)

type permanentError struct{ error }

// Permanent marks an error that no waiting will mend, so that Poll returns it at once.
func Permanent(err error) error { return permanentError{err} }

// Poll calls check until it returns nil. On a timeout the error says what check saw last.
func Poll(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	var last error
	for delay := firstPollDelay; ; delay = min(delay*3/2, maxPollDelay) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if permanent, ok := errors.AsType[permanentError](err); ok {
			return permanent.error
		}
		// A check that the deadline cut short says less than the one before it.
		if last == nil || ctx.Err() == nil {
			last = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("after %s: %w", time.Since(start).Round(time.Millisecond), last)
		case <-time.After(delay):
		}
	}
}

// Hold calls check throughout the period, and returns its first error.
func Hold(ctx context.Context, period time.Duration, check func(context.Context) error) error {
	for start := time.Now(); ; {
		elapsed := time.Since(start)
		if err := check(ctx); err != nil {
			return fmt.Errorf("after %s: %w", elapsed.Round(time.Millisecond), err)
		}
		if elapsed >= period {
			return nil
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(maxPollDelay):
		}
	}
}
