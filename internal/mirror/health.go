package mirror

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"go.uber.org/zap"
)

// ErrStopped is the error of a Mirror whose Run has returned.
var ErrStopped = errors.New("the watch was stopped")

type health struct {
	lock *sync.Mutex
	// known is closed once the first list and watch have worked or failed.
	known chan struct{}
	err   error
}

func newHealth() health { return health{lock: &sync.Mutex{}, known: make(chan struct{})} }

// set reports whether the state differs from the last.
func (h *health) set(err error) bool {
	h.lock.Lock()
	defer h.lock.Unlock()
	changed := fmt.Sprint(err) != fmt.Sprint(h.err)
	h.err = err
	select {
	case <-h.known:
	default:
		close(h.known)
	}
	return changed
}

// Synced waits for the first attempt to list and watch. It returns nil if the
// mirror is complete and watching now, and otherwise why it is not.
func (h *health) Synced(ctx context.Context) error {
	select {
	case <-h.known:
	case <-ctx.Done():
		return fmt.Errorf("the first list is not done: %w", ctx.Err())
	}
	h.lock.Lock()
	defer h.lock.Unlock()
	return h.err
}

// listError carries the server's own words through the reflector, which adds a Go type's name.
type listError struct{ error }

func (e listError) Unwrap() error { return e.error }

func unwrapList(err error) error {
	if listing, ok := errors.AsType[listError](err); ok {
		return fmt.Errorf("list: %w", listing.error)
	}
	return err
}

// LogErrors returns a Health function that logs.
func LogErrors(log *zap.Logger, what string) func(error) {
	return func(err error) {
		if err != nil {
			log.Warn("Cannot watch "+what+"; trying again", zap.Error(err))
		}
	}
}
