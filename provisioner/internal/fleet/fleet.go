// Package fleet is the leader's picture of every namespace and Component.
//
// Each change of either gives each part a goal. A goal that takes work is
// published; the run that the message starts reads the goal afresh; and its
// outcome becomes the part's state, which the status writer stores.
//
// One mutex guards the picture. Nothing waits for a server while it is held.
package fleet

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/hooks"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/internal/rollout"
)

// Config is what a Fleet needs.
type Config struct {
	Objects *kube.Client
	Kube    kubernetes.Interface
	// Components reads from the API server, not from a cache.
	Components client.WithWatch
	Events     record.EventRecorder
	Queue      *queue.Client
	Log        *zap.Logger
	// CheckLease returns an error once another replica may lead.
	CheckLease func() error

	Selector marks.Selector
	// Namespace is where records and revisions live.
	Namespace                    string
	SweepInterval, CheckInterval time.Duration
	// AdmissionFailsClosed says that no namespace can opt in unseen by the webhook.
	AdmissionFailsClosed bool
	// EmbeddedNATS says that subscribers in other pods cannot reach the queue.
	EmbeddedNATS bool
}

// Fleet provisions namespaces. Only the leader runs one.
type Fleet struct {
	Config
	namespaceMirror *mirror.Mirror[corev1.Namespace]
	componentMirror *mirror.Mirror[v1alpha1.Component]
	records         *records.Store
	history         rollout.History
	hooks           *hooks.Caller

	statusQueue priorityqueue.PriorityQueue[string]
	writing     atomic.Int32
	sweepNow    signal
	started     chan struct{}
	running     sync.WaitGroup

	mu         sync.Mutex
	namespaces map[string]*namespace
	components map[string]*component
	// ordered holds the components with each one's dependencies before it.
	ordered []*component
	// launch starts a component's goroutines. It is nil until the picture is complete.
	launch func(*component)
}

// New returns a Fleet that does nothing until Run.
func New(cfg Config) *Fleet {
	f := &Fleet{
		Config: cfg, history: rollout.History{Client: cfg.Kube.AppsV1().ControllerRevisions(cfg.Namespace)},
		sweepNow: newSignal(), started: make(chan struct{}),
		namespaces: map[string]*namespace{}, components: map[string]*component{},
	}
	f.namespaceMirror, f.componentMirror = f.mirrorNamespaces(), f.mirrorComponents()
	f.records = records.NewStore(cfg.Kube.CoreV1(), cfg.Namespace, cfg.Log, f.recordChanged)
	f.hooks = hooks.NewCaller(f.records, cfg.Kube.CoreV1().Secrets(cfg.Namespace), cfg.CheckLease)
	return f
}

// Started closes once the Fleet has read the cluster and begun its work.
func (f *Fleet) Started() <-chan struct{} { return f.started }

// Run works until ctx ends, and then lets running work finish and stores its outcome.
func (f *Fleet) Run(ctx context.Context) error {
	f.statusQueue = priorityqueue.New[string]("")
	// The watches and the status writers outlast the components' work.
	lateCtx, stopLate := context.WithCancel(context.WithoutCancel(ctx))
	var late sync.WaitGroup
	defer late.Wait()
	defer stopLate()
	defer f.statusQueue.ShutDown()
	late.Go(func() { f.namespaceMirror.Run(lateCtx, f.CheckInterval) })
	late.Go(func() { f.componentMirror.Run(lateCtx, f.CheckInterval) })
	late.Go(func() { f.records.Run(lateCtx, f.CheckInterval) })

	revisions, ok := f.readCluster(ctx)
	if !ok {
		return nil
	}
	f.start(ctx, revisions)
	for range statusWriters {
		late.Go(func() { f.writeStatuses(lateCtx) })
	}
	f.running.Go(func() { f.sweepEvery(ctx) })
	err := f.Queue.ServeReports(ctx, f.takeReport, f.refuseReport)
	if err != nil && ctx.Err() == nil {
		return err
	}

	f.mu.Lock()
	f.launch = func(*component) {}
	f.mu.Unlock()
	f.running.Wait()
	f.drainStatuses()
	return err
}

// readCluster waits for a complete picture, since a partial one would look like things to remove.
func (f *Fleet) readCluster(ctx context.Context) (map[string]map[string]*render.Revision, bool) {
	for attempt := 1; ; attempt++ {
		// The mirrors log their own errors.
		if f.namespaceMirror.Synced(ctx) == nil && f.componentMirror.Synced(ctx) == nil && f.records.Synced(ctx) == nil {
			revisions, err := f.history.Load(ctx, f.Log)
			if err == nil {
				return revisions, true
			}
			f.Log.Warn("Cannot start yet; trying again", zap.Error(err))
		}
		if !sleep(ctx, min(dispatch.Backoff(attempt), 2*time.Second)) {
			return nil, false
		}
	}
}

// start gives every part its first goal. Every part is checked, those that lack something first.
func (f *Fleet) start(ctx context.Context, revisions map[string]map[string]*render.Revision) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.launch = func(c *component) {
		c.restore(revisions[c.name])
		delete(revisions, c.name)
		ctx, stop := context.WithCancel(ctx)
		c.stop = stop
		f.running.Go(func() { c.run(ctx) })
	}
	for _, c := range f.ordered {
		f.launch(c)
	}
	for _, record := range f.records.All() {
		f.namespace(record.Namespace)
	}
	for _, active := range []bool{false, true} {
		for _, ns := range f.namespaces {
			if (ns.phase() == v1alpha1.PhaseActive) == active {
				f.reconsider(ns, why{feed.Fleet, queue.TriggerCheck})
			}
		}
	}
	f.Log.Info("Provisioning", zap.Int("namespaces", len(f.namespaces)), zap.Int("components", len(f.components)))
	close(f.started)
}

// why says how soon work is wanted, and what led to it.
type why struct {
	lane    feed.Lane
	trigger queue.Trigger
}

// signal wakes a loop. Signals that it has yet to see count as one.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
