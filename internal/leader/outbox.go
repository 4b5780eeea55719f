package leader

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/queue"
)

const (
	// The window widens while messages are answered within prompt, which means that nothing is short of time.
	narrowWindow, wideWindow = 4, 12
	prompt                   = 30 * time.Millisecond
	// overdue is when an unanswered message leaves the window, so that a hang does not close it.
	overdue       = 250 * time.Millisecond
	maxRetryDelay = 2 * time.Second
)

// outbox orders one Component's publishes, at most one a namespace. A durable has no
// priorities, so background work enters it through a small window and urgent work goes first.
type outbox struct {
	mu       sync.Mutex
	requests map[string]core.Demand
	lines    [2][]string
	window   int
	inWindow map[string]time.Time
	sending  string
	// behind is what waits for the lines to be empty.
	behind []func()
	wake   signal
}

func newOutbox() *outbox {
	return &outbox{requests: map[string]core.Demand{}, window: narrowWindow, inWindow: map[string]time.Time{}, wake: newSignal()}
}

// add asks for a message for the namespace.
func (o *outbox) add(namespace string, demand core.Demand) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if earlier, ok := o.requests[namespace]; ok && earlier.Priority >= demand.Priority {
		return
	}
	o.requests[namespace] = demand
	o.lines[demand.Priority] = append(o.lines[demand.Priority], namespace)
	o.wake.send()
}

// afterwards calls do once no request waits.
func (o *outbox) afterwards(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.behind = append(o.behind, do)
	o.wake.send()
}

// holds reports whether the namespace's message is yet to be published.
func (o *outbox) holds(namespace string) bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	_, ok := o.requests[namespace]
	return ok || o.sending == namespace
}

// held returns every namespace of which holds is true.
func (o *outbox) held() []string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return append(slices.Collect(maps.Keys(o.requests)), o.sending)
}

// done frees the namespace's place in the window.
func (o *outbox) done(namespace string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if since, ok := o.inWindow[namespace]; ok {
		if o.window--; time.Since(since) < prompt {
			o.window += 2
		}
		o.window = min(max(o.window, narrowWindow), wideWindow)
		delete(o.inWindow, namespace)
		o.wake.send()
	}
}

// run calls publish for each request until ctx ends. One that fails goes to the end of its line.
func (o *outbox) run(ctx context.Context, publish func(ctx context.Context, namespace string, trigger queue.Trigger) error) {
	for failures := 0; ctx.Err() == nil; {
		namespace, next, wait := o.take()
		if namespace == "" {
			if wait == nil {
				o.flush()
			}
			select {
			case <-ctx.Done():
			case <-o.wake:
			case <-wait:
			}
			continue
		}
		if publish(ctx, namespace, next.Trigger) == nil {
			failures = 0
			continue
		}
		failures++
		o.done(namespace)
		o.add(namespace, next)
		sleep(ctx, min(dispatch.Backoff(failures), maxRetryDelay))
	}
}

// take returns the next request, or else when the window may have room.
func (o *outbox) take() (string, core.Demand, <-chan time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.sending = ""
	for namespace, since := range o.inWindow {
		if time.Since(since) >= overdue {
			delete(o.inWindow, namespace)
			o.window = narrowWindow
		}
	}
	for _, priority := range []core.Priority{core.Urgent, core.Background} {
		for len(o.lines[priority]) > 0 {
			if priority == core.Background && len(o.inWindow) >= o.window {
				return "", core.Demand{}, time.After(overdue / 4)
			}
			namespace := o.lines[priority][0]
			o.lines[priority] = o.lines[priority][1:]
			next, ok := o.requests[namespace]
			if !ok {
				continue // it went ahead in the other line
			}
			delete(o.requests, namespace)
			if priority == core.Background {
				o.inWindow[namespace] = time.Now()
			}
			o.sending = namespace
			return namespace, next, nil
		}
	}
	o.requests, o.lines = map[string]core.Demand{}, [2][]string{} // or they would stay as large as the fleet
	return "", core.Demand{}, nil
}

func (o *outbox) flush() {
	o.mu.Lock()
	behind := o.behind
	o.behind = nil
	o.mu.Unlock()
	for _, do := range behind {
		do()
	}
}
