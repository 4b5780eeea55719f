// Package dispatch runs a durable's messages through a handler, and settles them.
package dispatch

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/queue"
)

const (
	// Redeliveries have workers of their own, and few, so that failures never starve new work.
	freshWorkers = 16
	retryWorkers = 2
	// Work that a process gives itself, as for every namespace after a restart, is kept apart likewise.
	localWorkers = 8
	// slowAfter is when a handler gives up its worker and runs on alone: a hang delays no other.
	slowAfter = 500 * time.Millisecond
	// parkFor is how long an early message waits for its namespace, which may never be stored.
	parkFor = 3 * time.Second
	// shutdownGrace is how long running handlers may go on after the context ends.
	shutdownGrace = 5 * time.Second
)

// Config is what a Dispatcher calls. It holds no lock while it does.
type Config struct {
	// Early reports whether a message has arrived ahead of the change that it
	// tells of. It then waits for Wake, and holds no worker.
	Early func(queue.Work) bool
	// Handle does the work. Calls for one namespace never overlap.
	Handle func(context.Context, queue.Work) error
	// Settled learns how each call ended, before JetStream does.
	Settled func(context.Context, Outcome)
	// Deadline bounds one call of Handle.
	Deadline time.Duration
	Log      *zap.Logger
}

// Dispatcher holds at most one waiting and one running message a namespace.
type Dispatcher struct {
	Config

	mu                  sync.Mutex
	slots               map[string]*slot
	fresh, retry, local lane
	closed              bool

	handlerCtx context.Context
	abort      context.CancelFunc
	handlers   sync.WaitGroup
}

type slot struct {
	waiting, running *queue.Delivery
	// parked is set while the waiting message is early.
	parked *time.Timer
	// lane is where the waiting message stands in line, if it does.
	lane *lane
}

type lane struct {
	line []string
	free int
}

// New returns a Dispatcher. Call Run before Deliver.
func New(cfg Config) *Dispatcher {
	d := &Dispatcher{Config: cfg, slots: map[string]*slot{}, fresh: lane{free: freshWorkers}, retry: lane{free: retryWorkers}, local: lane{free: localWorkers}}
	d.handlerCtx, d.abort = context.WithCancel(context.Background())
	return d
}

// Run keeps held messages alive until ctx ends. It then gives back those that
// wait, and returns when the running ones are settled.
func (d *Dispatcher) Run(ctx context.Context) {
	ticker := time.NewTicker(queue.AckWait / 3)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			for _, delivery := range d.deliveries() {
				d.check(delivery, delivery.KeepAlive())
			}
		case <-ctx.Done():
			d.shutDown()
			return
		}
	}
}

// deliveries returns all that wait or run.
func (d *Dispatcher) deliveries() []*queue.Delivery {
	d.mu.Lock()
	defer d.mu.Unlock()
	var held []*queue.Delivery
	for _, s := range d.slots {
		for _, delivery := range []*queue.Delivery{s.waiting, s.running} {
			if delivery != nil {
				held = append(held, delivery)
			}
		}
	}
	return held
}

func (d *Dispatcher) shutDown() {
	d.mu.Lock()
	d.closed = true
	var waiting []*queue.Delivery
	for _, s := range d.slots {
		if s.waiting != nil {
			waiting = append(waiting, s.waiting)
		}
	}
	d.mu.Unlock()
	for _, delivery := range waiting {
		d.check(delivery, delivery.Nak(firstDelay))
	}
	defer time.AfterFunc(shutdownGrace, d.abort).Stop()
	d.handlers.Wait()
	d.abort()
}

// Deliver takes a message. It replaces one that waits for the same namespace, as it has in the stream.
func (d *Dispatcher) Deliver(delivery *queue.Delivery) {
	if delivery.Err != nil {
		d.settle(delivery, delivery.Err)
		return
	}
	namespace := delivery.Work.Namespace
	d.mu.Lock()
	if d.closed {
		d.mu.Unlock()
		d.check(delivery, delivery.Nak(firstDelay))
		return
	}
	s := d.slot(namespace)
	s.waiting, s.lane = delivery, nil
	// Parked first and asked second, so that no Wake falls between the two.
	if s.parked == nil {
		s.parked = time.AfterFunc(parkFor, func() { d.Wake(namespace) })
	}
	d.mu.Unlock()
	if !d.Early(delivery.Work) {
		d.Wake(namespace)
	}
}

// Offer takes work that no message stands behind, unless something already waits for its namespace.
func (d *Dispatcher) Offer(work queue.Work, attempt int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if s := d.slot(work.Namespace); s.waiting == nil {
		s.waiting = &queue.Delivery{Work: work, Attempt: attempt}
		d.enqueue(work.Namespace, s)
	}
}

func (d *Dispatcher) slot(namespace string) *slot {
	if d.slots[namespace] == nil {
		d.slots[namespace] = &slot{}
	}
	return d.slots[namespace]
}

// Wake releases a namespace's early message. It reports whether a first
// delivery has yet to start, in which case there is no need to publish another.
func (d *Dispatcher) Wake(namespace string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	s := d.slots[namespace]
	if s == nil || s.waiting == nil {
		return false
	}
	first := s.waiting.Attempt == 1
	if s.parked != nil {
		s.parked.Stop()
		s.parked = nil
		d.enqueue(namespace, s)
	}
	return first
}

// Holds reports whether a message of the namespace waits or runs here.
func (d *Dispatcher) Holds(namespace string) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.slots[namespace] != nil
}

// Held returns every namespace of which Holds is true.
func (d *Dispatcher) Held() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Collect(maps.Keys(d.slots))
}

func (d *Dispatcher) enqueue(namespace string, s *slot) {
	if s.running != nil || s.parked != nil {
		return
	}
	switch {
	case s.waiting.Attempt > 1:
		s.lane = &d.retry
	case s.waiting.Local():
		s.lane = &d.local
	default:
		s.lane = &d.fresh
	}
	s.lane.line = append(s.lane.line, namespace)
	d.startNext(s.lane)
}

func (d *Dispatcher) startNext(l *lane) {
	for l.free > 0 && len(l.line) > 0 && !d.closed {
		s := d.slots[l.line[0]]
		l.line = l.line[1:]
		if s == nil || s.lane != l {
			continue // its message was replaced
		}
		delivery := s.waiting
		s.running, s.waiting, s.lane = delivery, nil, nil
		l.free--
		d.handlers.Go(func() { d.run(delivery, s, l) })
	}
}

// Worker is the one that a call of Handle occupies.
type Worker struct {
	Retry bool
	slow  *time.Timer
}

type workerKey struct{}

// WorkerOf takes the context of a call of Handle.
func WorkerOf(ctx context.Context) *Worker {
	w, _ := ctx.Value(workerKey{}).(*Worker)
	return w
}

// Queued keeps the worker while the call waits its turn, since more calls would only wait too. Behind what is stalled it frees it at once.
func (w *Worker) Queued(stalled bool) {
	if stalled {
		w.slow.Reset(0)
	} else {
		w.slow.Stop()
	}
}

// Sent ends such a wait.
func (w *Worker) Sent() { w.slow.Reset(slowAfter) }

func (d *Dispatcher) run(delivery *queue.Delivery, s *slot, l *lane) {
	freeWorker := sync.OnceFunc(func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		l.free++
		d.startNext(l)
	})
	slow := time.AfterFunc(slowAfter, freeWorker)
	d.settle(delivery, d.handle(delivery.Work, &Worker{Retry: delivery.Attempt > 1, slow: slow}))
	slow.Stop()
	freeWorker()

	d.mu.Lock()
	defer d.mu.Unlock()
	s.running = nil
	if s.waiting == nil {
		delete(d.slots, delivery.Work.Namespace)
	} else {
		d.enqueue(delivery.Work.Namespace, s)
	}
}
