// Package subscription serves external Components in a subscriber's process.
//
// A durable gives each message to one replica, once. What every replica must
// do, and do again after a restart, follows from the parts on the Namespaces
// instead. Both kinds of work go through one dispatcher, so they never overlap.
package subscription

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// relistInterval is how often the watches list afresh, for what they may have missed.
const relistInterval = 10 * time.Minute

var watchVerbs = []string{"list", "watch"}

// Process is what the subscriptions of one program share.
type Process struct {
	client client.WithWatch
	log    *zap.Logger
	// replica names the process in its reports. In a pod it is the same after a crash.
	replica       string
	namespaces    *mirror.Mirror[corev1.Namespace]
	attachments   Attachments
	queue         *queue.Client
	subscriptions []*subscription
}

// NewProcess makes no request.
func NewProcess(c client.WithWatch, log *zap.Logger) (*Process, error) {
	host, err := os.Hostname()
	if err != nil {
		return nil, fmt.Errorf("name this replica: %w", err)
	}
	p := &Process{client: c, log: log, replica: fmt.Sprintf("%s/%d", host, os.Getpid())}
	p.namespaces = mirror.New(mirror.Config[corev1.Namespace]{
		Source: mirror.FromList(c, &corev1.NamespaceList{}, ""),
		Trim: func(object metav1.Object) *corev1.Namespace {
			object.SetManagedFields(nil)
			delete(object.GetAnnotations(), corev1.LastAppliedConfigAnnotation)
			ns, _ := object.(*corev1.Namespace)
			return ns
		},
		Changed: func(change mirror.Change[corev1.Namespace]) {
			for _, s := range p.subscriptions {
				s.reconcile(change.Key.Name)
			}
		},
		Health: mirror.LogErrors(log, "namespaces"),
	})
	return p, nil
}

// Subscribe must not be called after Run.
func (p *Process) Subscribe(cfg Config) error {
	for _, s := range p.subscriptions {
		if s.Component == cfg.Component {
			return errors.New("it has a subscriber already")
		}
	}
	p.subscriptions = append(p.subscriptions, newSubscription(p, cfg))
	return nil
}

// Run serves until ctx ends. It then lets running calls finish, and releases what they attached.
func (p *Process) Run(ctx context.Context, nats *queue.Client) {
	p.queue = nats
	// The watch outlasts the calls, which would take its end for a failure.
	watchCtx, stopWatch := context.WithCancel(context.WithoutCancel(ctx))
	var watching, serving sync.WaitGroup
	watching.Go(func() { p.namespaces.Run(watchCtx, relistInterval) })
	for _, s := range p.subscriptions {
		serving.Go(func() { s.run(ctx) })
	}
	<-ctx.Done()
	serving.Wait()
	stopWatch()
	watching.Wait()
}

// Namespace returns a namespace that a subscription serves, or nil. Callers must not change it.
func (p *Process) Namespace(name string) *corev1.Namespace {
	ns := p.namespaces.Get(mirror.Key{Name: name})
	for _, s := range p.subscriptions {
		if ns != nil && s.serves(ns) {
			return ns
		}
	}
	return nil
}

// Namespaces returns all for which Namespace does, in no order.
func (p *Process) Namespaces() []*corev1.Namespace {
	var served []*corev1.Namespace
	for _, ns := range p.namespaces.All() {
		if ns = p.Namespace(ns.Name); ns != nil {
			served = append(served, ns)
		}
	}
	return served
}

// CaughtUp returns nil if every namespace that should be served here has had its first call.
func (p *Process) CaughtUp(ctx context.Context) error {
	if err := p.watching(ctx); err != nil {
		return err
	}
	for _, s := range p.subscriptions {
		if err := s.components.Synced(ctx); err != nil {
			return fmt.Errorf("cannot watch Component %s: %w", s.Component, cause.WithRule(err, watchVerbs, s.Component))
		}
		for _, ns := range p.namespaces.All() {
			if s.awaitsFirstCall(ns.Name) {
				return fmt.Errorf("the subscriber of %s has yet to add namespace %s", s.Component, ns.Name)
			}
		}
	}
	return nil
}

func (p *Process) watching(ctx context.Context) error {
	if err := p.namespaces.Synced(ctx); err != nil {
		return fmt.Errorf("cannot watch namespaces: %w", cause.WithRule(err, watchVerbs))
	}
	return nil
}
