package subscription

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Verb names a method of the subscriber.
type Verb string

// The verbs.
const (
	Add    Verb = "add"
	Resync Verb = "resync"
	Remove Verb = "remove"
)

// Caller runs the subscriber. It must change neither ns nor params.
type Caller func(ctx context.Context, verb Verb, ns *corev1.Namespace, params map[string]string) error

// Config sets up one subscription.
type Config struct {
	Component               string
	Call                    Caller
	Timeout, ResyncInterval time.Duration
}

// subscription serves one Component.
type subscription struct {
	*Process
	Config
	log        *zap.Logger
	components *mirror.Mirror[v1alpha1.Component]
	dispatcher *dispatch.Dispatcher
	// edited wakes the loop that consumes the durable.
	edited chan struct{}

	mu      sync.Mutex
	tenants map[string]*tenant
	// calls holds each namespace's call, from its start until it is settled.
	calls map[string]*call
}

func newSubscription(p *Process, cfg Config) *subscription {
	s := &subscription{
		Process: p, Config: cfg, log: p.log.With(zap.String("component", cfg.Component)), edited: make(chan struct{}, 1),
		tenants: map[string]*tenant{}, calls: map[string]*call{},
	}
	s.dispatcher = dispatch.New(dispatch.Config{
		Early: func(queue.Work) bool { return false }, Handle: s.handle, Settled: s.settled, Deadline: maxLag + cfg.Timeout, Log: s.log,
	})
	s.components = mirror.New(mirror.Config[v1alpha1.Component]{
		// By name, so that a rule with resourceNames is enough.
		Source: mirror.FromList(p.client, &v1alpha1.ComponentList{}, "").Where("", fields.OneTermEqualSelector("metadata.name", cfg.Component).String()),
		Trim: func(object metav1.Object) *v1alpha1.Component {
			c, _ := object.(*v1alpha1.Component)
			return c
		},
		Changed: s.componentChanged,
		Health:  mirror.LogErrors(s.log, "the Component"),
	})
	return s
}

// component returns the Component if it is ours to serve. Consuming the durable
// of one that is not external would take nsonboard's own messages.
func (s *subscription) component() *v1alpha1.Component {
	if c := s.components.Get(mirror.Key{Name: s.Component}); c != nil && c.Spec.External {
		return c
	}
	return nil
}

func (s *subscription) componentChanged(change mirror.Change[v1alpha1.Component]) {
	select {
	case s.edited <- struct{}{}:
	default:
	}
	c := change.New
	if c == nil || change.Old == nil || change.Old.UID != c.UID || change.Old.Generation != c.Generation {
		for _, ns := range s.namespaces.All() {
			s.reconcile(ns.Name)
		}
	}
}

func (s *subscription) run(ctx context.Context) {
	var running sync.WaitGroup
	running.Go(func() { s.components.Run(ctx, relistInterval) })
	running.Go(func() { s.dispatcher.Run(ctx) })
	s.consume(ctx)
	running.Wait()

	s.mu.Lock()
	names := slices.Collect(maps.Keys(s.tenants))
	s.mu.Unlock()
	for _, name := range names {
		s.forget(name)
	}
}

// consume takes the durable's messages whenever the Component is external, until ctx ends.
func (s *subscription) consume(ctx context.Context) {
	// The durable is there once nsonboard has written a status.
	ours := func() bool { c := s.component(); return c != nil && c.Status.ObservedGeneration > 0 }
	until := func(wanted bool) {
		for ours() != wanted && ctx.Err() == nil {
			select {
			case <-s.edited:
			case <-ctx.Done():
			}
		}
	}
	for ctx.Err() == nil {
		if s.components.Synced(ctx) == nil && !ours() {
			s.log.Warn("Waiting until the Component exists, has external: true, and is seen by nsonboard")
		}
		until(true)
		keepCtx, stop := context.WithCancel(ctx)
		var keeping sync.WaitGroup
		keeping.Go(func() {
			s.queue.Keep(keepCtx, queue.Durable{Component: s.Component, Deliver: s.deliver, Changed: s.durableChanged})
		})
		until(false)
		stop()
		keeping.Wait()
	}
}

func (s *subscription) deliver(delivery *queue.Delivery) {
	if work := delivery.Work; delivery.Err == nil && (work.UID == "" || work.Hash == "") {
		delivery.Err = &queue.BadMessageError{Reason: queue.Malformed, Detail: "a subscriber needs data.uid and data.hash"}
	}
	s.dispatcher.Deliver(delivery)
}

func (s *subscription) durableChanged(err error) {
	if err != nil {
		s.log.Warn("Cannot consume the durable; trying again", zap.Error(err))
	} else {
		s.log.Info("Consuming the durable")
	}
}
