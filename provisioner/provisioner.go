package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/zapr"
	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/subscription"
)

// readyWait is how long Ready waits for a first list.
const readyWait = 100 * time.Millisecond

// Provisioner runs a program's Subscribers. Call Start, or add it to a controller-runtime manager.
type Provisioner struct {
	nats    NATSOptions
	log     *zap.Logger
	process *subscription.Process
	ready   atomic.Bool

	// mu keeps Subscribe apart from everything that reads the subscriptions.
	mu      sync.RWMutex
	started bool
}

// New returns a Provisioner, and makes no request. The config needs the rights
// to list and watch Namespaces and the subscribed Components, and no others.
func New(config *rest.Config, o Options) (*Provisioner, error) {
	switch {
	case config == nil:
		return nil, errors.New("the Kubernetes config is nil")
	case o.NATS.URL == "":
		return nil, errors.New("the option NATS.URL is required")
	}
	c, err := newClient(config)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	if err := register(o.Metrics); err != nil {
		return nil, fmt.Errorf("register the metrics: %w", err)
	}
	p := &Provisioner{nats: o.NATS, log: cmp.Or(o.Logger, zap.NewNop())}
	if p.process, err = subscription.NewProcess(c, p.log); err != nil {
		return nil, err
	}
	return p, nil
}

// newClient knows its two kinds, and so needs no discovery.
func newClient(config *rest.Config) (client.WithWatch, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	mapper := meta.NewDefaultRESTMapper(nil)
	mapper.Add(corev1.SchemeGroupVersion.WithKind("Namespace"), meta.RESTScopeRoot)
	mapper.Add(v1alpha1.GroupVersion.WithKind("Component"), meta.RESTScopeRoot)
	return client.NewWithWatch(config, client.Options{Scheme: scheme, Mapper: mapper})
}

func register(registry prometheus.Registerer) error {
	if registry == nil {
		return nil
	}
	// nsonboard itself counts the failures that subscribers report.
	for _, collector := range []prometheus.Collector{metrics.Terminated, metrics.NATSConnected} {
		err := registry.Register(collector)
		if _, again := errors.AsType[prometheus.AlreadyRegisteredError](err); err != nil && !again {
			return err
		}
	}
	return nil
}

// Subscribe has the Subscriber serve the Component of that name. Call it before
// Start. Nothing is served until the Component exists and has external: true.
func (p *Provisioner) Subscribe(component string, subscriber Subscriber, o SubscribeOptions) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	err := o.check()
	switch {
	case err != nil:
	case p.started:
		err = errors.New("the Provisioner has started")
	case subscriber == nil:
		err = errors.New("the Subscriber is nil")
	case len(validation.IsDNS1123Label(component)) > 0:
		err = errors.New("a Component's name is a DNS label")
	default:
		err = p.process.Subscribe(subscription.Config{
			Component: component, Call: caller(subscriber, o.Removal),
			Timeout: cmp.Or(o.Timeout, defaultTimeout), ResyncInterval: cmp.Or(o.ResyncInterval, defaultResyncInterval),
		})
	}
	if err != nil {
		return fmt.Errorf("subscribe to Component %q: %w", component, err)
	}
	return nil
}

func caller(s Subscriber, removal RemovalStrategy) subscription.Caller {
	return func(ctx context.Context, verb subscription.Verb, stored *corev1.Namespace, params map[string]string) error {
		ns := Namespace{
			Name: stored.Name, UID: stored.UID,
			Labels: maps.Clone(stored.Labels), Annotations: maps.Clone(stored.Annotations), Params: maps.Clone(params),
		}
		switch {
		case verb == subscription.Add:
			return s.Add(ctx, ns)
		case verb == subscription.Resync:
			return s.Resync(ctx, ns)
		case removal == DispatchRemove:
			return s.Remove(ctx, ns)
		default:
			return nil
		}
	}
}

// Start serves until ctx ends, through any outage of NATS or the API server.
// It then gives running calls five seconds before it cancels them, removes what
// was attached, and returns nil. It fails only on bad NATSOptions, or if it is called twice.
func (p *Provisioner) Start(ctx context.Context) error {
	p.mu.Lock()
	again := p.started
	p.started = true
	p.mu.Unlock()
	if again {
		return errors.New("the Provisioner has been started before")
	}
	o := p.nats
	nats, err := queue.Connect(queue.Config{
		URL: o.URL, Name: filepath.Base(os.Args[0]), InboxPrefix: o.InboxPrefix, Domain: o.Domain, TLSHandshakeFirst: o.TLSHandshakeFirst,
		CredsFile: o.CredsFile, NKeyFile: o.NKeyFile, TokenFile: o.TokenFile, CAFile: o.CAFile, CertFile: o.CertFile, KeyFile: o.KeyFile,
	}, p.log)
	if err != nil {
		return err
	}
	defer nats.Close()
	p.process.Run(klog.NewContext(ctx, zapr.NewLogger(p.log)), nats)
	return nil
}

// NeedLeaderElection tells a controller-runtime manager to run the Provisioner in every replica.
func (*Provisioner) NeedLeaderElection() bool { return false }

// Ready is a readiness check, in the form of controller-runtime's healthz.Checker.
// It ignores the request. It passes once Add has returned for every namespace that was already
// onboarded, and from then on: neither an outage nor one tenant's failure takes a replica out of service.
func (p *Provisioner) Ready(*http.Request) error {
	if p.ready.Load() {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), readyWait)
	defer cancel()
	p.mu.RLock()
	defer p.mu.RUnlock()
	if err := p.process.CaughtUp(ctx); err != nil {
		return err
	}
	p.ready.Store(true)
	return nil
}
