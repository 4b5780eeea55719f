// Package feed orders one Component's publishes. A durable has no priorities,
// so fleet-wide work enters it through a small window and new namespaces go first.
package feed

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
)

const (
	window = 4
	// overdue is when an unanswered message leaves the window, so that a hang does not close it.
	overdue       = 250 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// Lane is a request's priority.
type Lane int

// The lanes, lowest first.
const (
	Fleet Lane = iota
	Urgent
)

type request struct {
	lane    Lane
	trigger queue.Trigger
}

// Feed holds at most one request a namespace.
type Feed struct {
	mu       sync.Mutex
	requests map[string]request
	lines    [2][]string
	inWindow map[string]time.Time
	sending  string
	signal   chan struct{}
}

// New returns an empty Feed.
func New() *Feed {
	return &Feed{requests: map[string]request{}, inWindow: map[string]time.Time{}, signal: make(chan struct{}, 1)}
}

// Add asks for a message for the namespace.
func (f *Feed) Add(namespace string, lane Lane, trigger queue.Trigger) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if earlier, ok := f.requests[namespace]; ok && earlier.lane >= lane {
		return
	}
	f.requests[namespace] = request{lane, trigger}
	f.lines[lane] = append(f.lines[lane], namespace)
	f.Nudge()
}

// Holds reports whether the namespace's message is yet to be published.
func (f *Feed) Holds(namespace string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	_, ok := f.requests[namespace]
	return ok || f.sending == namespace
}

// Done frees the namespace's place in the window.
func (f *Feed) Done(namespace string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if _, ok := f.inWindow[namespace]; ok {
		delete(f.inWindow, namespace)
		f.Nudge()
	}
}

// Nudge makes Run look again now.
func (f *Feed) Nudge() {
	select {
	case f.signal <- struct{}{}:
	default:
	}
}

// Run calls publish for each request until ctx ends. One that fails goes to the end of its line.
func (f *Feed) Run(ctx context.Context, publish func(ctx context.Context, namespace string, trigger queue.Trigger) error) {
	for failures := 0; ctx.Err() == nil; {
		namespace, next, wait := f.take()
		if namespace == "" {
			select {
			case <-ctx.Done():
			case <-f.signal:
			case <-wait:
			}
			continue
		}
		if publish(ctx, namespace, next.trigger) == nil {
			failures = 0
			continue
		}
		failures++
		f.Done(namespace)
		f.Add(namespace, next.lane, next.trigger)
		select {
		case <-ctx.Done():
		case <-time.After(min(dispatch.Backoff(failures), maxRetryDelay)):
		}
	}
}

// take returns the next request, or else when the window may have room.
func (f *Feed) take() (string, request, <-chan time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.sending = ""
	maps.DeleteFunc(f.inWindow, func(_ string, since time.Time) bool { return time.Since(since) >= overdue })
	for _, lane := range []Lane{Urgent, Fleet} {
		for len(f.lines[lane]) > 0 {
			if lane == Fleet && len(f.inWindow) >= window {
				return "", request{}, time.After(overdue / 4)
			}
			namespace := f.lines[lane][0]
			f.lines[lane] = f.lines[lane][1:]
			next, ok := f.requests[namespace]
			if !ok {
				continue // it went ahead in the other lane
			}
			delete(f.requests, namespace)
			if lane == Fleet {
				f.inWindow[namespace] = time.Now()
			}
			f.sending = namespace
			return namespace, next, nil
		}
	}
	return "", request{}, nil
}
