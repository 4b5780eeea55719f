// Package leader runs package core against the cluster. It turns watches, messages and timers into
// the core's events, and carries out the effects. It decides nothing itself.
//
// One mutex guards the core's State. Nothing waits for a server while it is held.
package leader

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// everyEvent keeps the recorder from merging Events that differ, and from dropping all but one in five minutes.
var everyEvent = record.CorrelatorOptions{QPS: 1, MaxEvents: math.MaxInt}

// Config is what a Leader needs.
type Config struct {
	core.Config
	REST   *rest.Config
	Mapper meta.RESTMapper
	Queue  *queue.Client
	Log    *zap.Logger
	// CheckLease returns an error once another replica may lead.
	CheckLease func() error

	Version  string
	Selector nsmeta.Selector
	// Namespace is where records and revisions live.
	Namespace                    string
	SweepInterval, CheckInterval time.Duration
}

// Leader provisions namespaces. Only the replica that holds the lease runs one.
type Leader struct {
	Config
	objects  *kube.Client
	throttle *kube.Throttle
	kube     kubernetes.Interface
	// componentClient reads from the API server, not from a cache.
	componentClient client.WithWatch
	broadcaster     record.EventBroadcaster
	events          record.EventRecorder

	namespaceMirror *mirror.Mirror[corev1.Namespace]
	componentMirror *mirror.Mirror[v1alpha1.Component]
	records         *records.Store
	history         history
	hooks           *hooks.Caller
	board           inventory.Board
	// counted is the phase under which the metrics count each namespace. Only its mirror touches it.
	counted map[string]v1alpha1.Phase

	statusQueue   priorityqueue.PriorityQueue[string]
	writing       atomic.Int32
	countsLimiter *rate.Limiter
	sweepNow      signal
	searchNow     signal
	summarizeNow  signal
	listNow       signal
	started       chan struct{}
	running       sync.WaitGroup

	mu         sync.Mutex
	state      *core.State
	components map[string]*component
	// launch starts a Component's goroutines. It does nothing before the start and after the end.
	launch func(*component)
}

// New returns a Leader that makes no request until Start.
func New(cfg Config) (*Leader, error) {
	l := &Leader{
		Config: cfg, throttle: kube.NewThrottle(), broadcaster: record.NewBroadcaster(record.WithCorrelatorOptions(everyEvent)), counted: map[string]v1alpha1.Phase{},
		countsLimiter: rate.NewLimiter(countsPerSecond, 2*countsPerSecond), sweepNow: newSignal(), searchNow: newSignal(), summarizeNow: newSignal(),
		listNow: newSignal(), started: make(chan struct{}), state: core.New(cfg.Config), components: map[string]*component{}, launch: func(*component) {},
	}
	if err := l.connect(); err != nil {
		return nil, fmt.Errorf("make the leader's Kubernetes clients: %w", err)
	}
	l.history = history{l.kube.AppsV1().ControllerRevisions(cfg.Namespace)}
	l.namespaceMirror, l.componentMirror = l.mirrorNamespaces(), l.mirrorComponents()
	l.records = records.NewStore(l.kube.CoreV1(), cfg.Namespace, cfg.Log, func(event core.RecordsChanged) { l.send(event) })
	l.hooks = hooks.NewCaller(l.records, l.kube.CoreV1().Secrets(cfg.Namespace), cfg.CheckLease)
	return l, nil
}

func (l *Leader) connect() error {
	config, types := rest.CopyConfig(l.REST), runtime.NewScheme()
	config.Wrap(l.throttle.Observe)
	errs := [4]error{v1alpha1.AddToScheme(types)}
	l.componentClient, errs[1] = client.NewWithWatch(config, client.Options{Scheme: types, Mapper: l.Mapper})
	l.kube, errs[2] = kubernetes.NewForConfig(config)
	l.objects, errs[3] = kube.New(config, l.Mapper)
	l.events = l.broadcaster.NewRecorder(types, corev1.EventSource{Component: "nsonboard"})
	return cmp.Or(errs[:]...)
}

// Started closes once the Leader has read the cluster and begun its work.
func (l *Leader) Started() <-chan struct{} { return l.started }

// Start works until ctx ends, and then lets running work finish and stores its outcome.
func (l *Leader) Start(ctx context.Context) error {
	l.broadcaster.StartRecordingToSink(&corev1client.EventSinkImpl{Interface: l.kube.CoreV1().Events("")})
	defer l.broadcaster.Shutdown()
	l.statusQueue = newStatusQueue()
	// The watches and the status writers outlast the Components' work.
	lateCtx, stopLate := context.WithCancel(context.WithoutCancel(ctx))
	var late sync.WaitGroup
	defer late.Wait()
	defer stopLate()
	defer l.statusQueue.ShutDown()
	late.Go(func() { l.namespaceMirror.Run(lateCtx, l.CheckInterval) })
	late.Go(func() { l.componentMirror.Run(lateCtx, l.CheckInterval) })
	late.Go(func() { l.records.Run(lateCtx, l.CheckInterval) })

	revisions, ok := l.readCluster(ctx)
	if !ok {
		return nil
	}
	l.start(ctx, revisions)
	for range statusWriters {
		late.Go(func() { l.writeStatuses(kube.WithCaller(lateCtx, &kube.Caller{Throttle: l.throttle})) })
	}
	l.running.Go(func() { l.sweepEvery(ctx) })
	l.running.Go(func() { l.searchWhenAsked(ctx) })
	l.running.Go(func() { l.publishSummary(ctx) })
	l.running.Go(func() { l.listRestrictions(ctx) })
	err := l.Queue.ServeReports(ctx, l.takeReport, l.refuseReport)
	if err != nil && ctx.Err() == nil {
		return err
	}

	l.mu.Lock()
	l.launch = func(*component) {}
	l.mu.Unlock()
	l.running.Wait()
	l.drainStatuses()
	l.tellUnfinished(lateCtx)
	return err
}

// readCluster waits until the watches have shown everything, and returns the stored revisions by Component.
func (l *Leader) readCluster(ctx context.Context) (map[string][]*render.Revision, bool) {
	for attempt := 1; ; attempt++ {
		// The mirrors log their own errors.
		if l.namespaceMirror.Synced(ctx) == nil && l.componentMirror.Synced(ctx) == nil && l.records.Synced(ctx) == nil {
			revisions, err := l.history.load(ctx, l.Log)
			if err == nil {
				return revisions, true
			}
			l.Log.Warn("Cannot start yet; trying again", zap.Error(err))
		}
		if !sleep(ctx, min(dispatch.Backoff(attempt), 2*time.Second)) {
			return nil, false
		}
	}
}

func (l *Leader) start(ctx context.Context, revisions map[string][]*render.Revision) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.launch = func(c *component) {
		ctx, stop := context.WithCancel(ctx)
		c.stop = stop
		l.running.Go(func() { c.run(ctx) })
	}
	stored := map[string][]*nsmeta.Revision{}
	for name, c := range l.components {
		for _, revision := range revisions[name] {
			c.revisions[revision.ID], stored[name] = revision, append(stored[name], &revision.Revision)
			c.saved.Insert(revision.ID)
		}
		l.launch(c)
	}
	l.handle(core.Started{Revisions: stored})
	l.Log.Info("Provisioning", zap.Int("namespaces", len(l.namespaceMirror.All())), zap.Int("components", len(l.components)))
	close(l.started)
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
