package leader

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/summary"
	"github.com/nsonboard/nsonboard/internal/worker"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// runDeadline bounds a whole run. Each request and each hook has a much shorter limit of its own.
const runDeadline = 10 * time.Minute

// component holds one Component's goroutines, watches and compiled revisions.
type component struct {
	*Leader
	name                       string
	log                        *zap.Logger
	outbox                     *outbox
	dispatcher                 *dispatch.Dispatcher
	syncSoon, syncNow, siftNow signal
	// updating serialises the writes of the object.
	updating sync.Mutex

	// Only its sync touches these: the IDs of the stored revisions, what is known of the gate policy, and when its counts may next be written.
	saved                        sets.Set[string]
	gatePolicy                   bool
	gatePolicyChecked, nextWrite time.Time

	// The Leader's mutex guards these.
	stop, restartDurable context.CancelFunc
	external             bool
	worker               *worker.Worker
	revisions            map[string]*render.Revision
	latest               string
	// summary is that of its last valid spec, until it is deleted.
	summary *summary.Component
	// failing holds the namespaces that have an entry in the stream of failures.
	failing sets.Set[string]
}

func (l *Leader) reconfigure(e core.Reconfigure) {
	c := l.components[e.Name]
	if l.summarizeNow.send(); e.Object == nil {
		c.stop()
		delete(l.components, e.Name)
		metrics.ForgetComponent(e.Name)
		l.sweepNow.send() // which removes the durable
		return
	}
	if c == nil {
		c = &component{
			Leader: l, name: e.Name, log: l.Log.With(zap.String("component", e.Name)), outbox: newOutbox(),
			syncSoon: newSignal(), syncNow: newSignal(), siftNow: newSignal(), stop: func() {}, restartDurable: func() {},
			saved: sets.New[string](), failing: sets.New[string](), revisions: map[string]*render.Revision{},
		}
		c.dispatcher = dispatch.New(dispatch.Config{Early: c.early, Handle: c.runPart, Settled: c.settled, Deadline: runDeadline, Log: c.log})
		l.components[e.Name] = c
		l.launch(c)
	}
	if c.external != e.Object.Spec.External {
		c.external = !c.external
		c.restartDurable()
	}
	if e.NewRights {
		c.replaceWorker(&e.Object.Spec)
	}
}

func (c *component) replaceWorker(spec *v1alpha1.ComponentSpec) {
	if c.worker != nil {
		go c.worker.Inventory.Close() // its watches call back, and need the mutex to end
	}
	var objects *inventory.Inventory
	objects = inventory.New(inventory.Config{
		Component: c.name, Client: c.objects.As(spec.ServiceAccountRef), Server: c.objects, Board: &c.board,
		PerNamespace: spec.WatchScope == v1alpha1.WatchNamespace, Relist: c.CheckInterval,
		Tell: func(event func() core.Event) {
			c.mu.Lock()
			defer c.mu.Unlock()
			if c.worker.Inventory == objects {
				c.handle(event())
			}
		},
	})
	c.worker = worker.New(objects, c.namespaceMirror, c.records, c.hooks)
}

// send, handle and askOf drop the events of a Component that is gone, since another may have its name.
func (c *component) send(event core.Event) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.handle(event)
}

func (c *component) handle(event core.Event) {
	if c.components[c.name] == c {
		c.Leader.handle(event)
	}
}

func askOf[Answer any](c *component, question core.Question[Answer]) Answer {
	c.mu.Lock()
	defer c.mu.Unlock()
	return askLocked(c, question)
}

func askLocked[Answer any](c *component, question core.Question[Answer]) (answer Answer) {
	if c.components[c.name] == c {
		answer = ask(c.Leader, question)
	}
	return answer
}

func (c *component) key(namespace string) queue.Key {
	return queue.Key{Component: c.name, Namespace: namespace}
}

// run does a Component's work until ctx ends. No object is made before the finalizer is on.
func (c *component) run(ctx context.Context) {
	ctx = kube.WithCaller(ctx, &kube.Caller{Throttle: c.throttle, Component: c.name})
	var background sync.WaitGroup
	defer func() {
		background.Wait()
		c.outbox.flush()
		c.mu.Lock()
		objects := c.worker.Inventory
		c.mu.Unlock()
		objects.Close()
	}()
	for attempt := 1; ; attempt++ {
		_, err := c.update(ctx, core.MetadataDue{Component: c.name})
		if err == nil {
			break
		}
		if c.logSyncError(ctx, err); !sleep(ctx, dispatch.Backoff(attempt)) {
			return
		}
	}

	if err := c.migrate(ctx); err != nil { // each sync tries again, and tells of the error in Ready
		c.log.Debug("Cannot migrate before the first run", zap.Error(err))
	}
	durableKnown := newSignal()
	background.Go(func() { c.dispatcher.Run(ctx) })
	background.Go(func() { c.siftWhenAsked(ctx) })
	background.Go(func() {
		for ctx.Err() == nil {
			c.keepDurable(ctx, durableKnown)
		}
	})
	select {
	case <-durableKnown:
		background.Go(func() { c.outbox.run(ctx, c.publish) })
		c.syncEvery(ctx)
	case <-ctx.Done():
	}
}

// keepDurable serves the durable here, or leaves it to subscribers, until that changes.
func (c *component) keepDurable(ctx context.Context, known signal) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	durable := queue.Durable{Component: c.name, Make: true, Changed: func(err error) {
		if c.send(core.DurableChanged{Component: c.name, Err: err}); err == nil {
			c.sweepNow.send()
		}
		known.send()
	}}
	c.mu.Lock()
	if c.restartDurable = stop; !c.external {
		durable.Deliver = c.dispatcher.Deliver
	}
	c.mu.Unlock()
	c.Queue.Keep(ctx, durable)
}
