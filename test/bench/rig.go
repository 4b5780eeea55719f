package main

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"

	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	// clients is how many namespaces are being created at a time in a burst.
	clients = 16
	// patience ends a run that is stuck. It is no measure of speed.
	patience = 10 * time.Minute
)

// rig is a control plane with nsonboard, its embedded NATS and the standard workload.
type rig struct {
	// binary is empty for the checkout's.
	binary string
	// bare leaves out the workload.
	bare, proxied bool

	*harness.Stack
	*observer
	// as is whom nsonboard runs as.
	as          *harness.User
	kube        kubernetes.Interface
	pprof       string
	controllers bool
	created     atomic.Int64
	// lifetime ends with the rig, and its watches with it.
	lifetime context.Context
}

// withRig starts the rig, and calls use once it has onboarded a few namespaces, so that every watch and cache is open.
func (b *bench) withRig(ctx context.Context, r *rig, use func(*rig) error) (err error) {
	if r.Stack, err = harness.StartStack(ctx, harness.StackOptions{EmbeddedNATS: true, NoProxy: true, NoStart: true}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	if err := r.serve(ctx, b.account); err != nil {
		return err
	}
	if r.controllers = b.controllers; !r.controllers {
		r.ControllerManager.Kill()
	}
	ctx, stopWatches := context.WithCancel(ctx)
	defer stopWatches()
	r.lifetime = ctx
	if err := r.prepare(ctx); err != nil {
		return err
	}
	return use(r)
}

func (r *rig) serve(ctx context.Context, account bool) (err error) {
	if r.as = r.Admin; account {
		const name = "system:serviceaccount:nsonboard:nsonboard"
		if r.as, err = r.User(name, "system:serviceaccounts"); err == nil {
			_, err = r.Admin.Kubectl(ctx, "create", "clusterrolebinding", "nsonboard", "--clusterrole=cluster-admin", "--user="+name)
		}
	}
	if err == nil && r.proxied {
		if r.Proxy, err = r.StartProxy(r.as); err == nil {
			r.as = r.Proxy.User
		}
	}
	if err = errors.Join(err, harness.ReserveAddresses(ctx, &r.pprof)); err != nil {
		return err
	}
	if r.Server, err = r.NewServer(ctx, harness.ServerOptions{As: r.as, Binary: r.binary, Args: []string{"--leader-elect", "--pprof-listen=" + r.pprof}}); err != nil {
		return err
	}
	return r.Server.Start(ctx)
}

func (r *rig) prepare(ctx context.Context) (err error) {
	if r.kube, err = kubernetes.NewForConfig(r.Admin.Config); err != nil {
		return err
	}
	if err := r.observe(); err != nil || r.bare {
		return err
	}
	manifests, err := harness.StandardWorkload()
	if err != nil {
		return err
	}
	if err := r.Admin.ApplyYAML(ctx, manifests); err != nil {
		return err
	}
	_, err = r.burst(ctx, clients, r.optIn, completeAndOnboarded)
	return errors.Join(err, r.settle(ctx))
}

// maker creates one namespace, and returns when its own requests are done.
type maker func(context.Context) (*tenant, error)

func (r *rig) create(ctx context.Context, prefix string, set labels.Set) (*tenant, error) {
	t := r.expect(fmt.Sprintf("%s-%05d", prefix, r.created.Add(1)))
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: t.name, Labels: set}}
	if err := r.Admin.Create(ctx, ns); err != nil {
		return nil, fmt.Errorf("create namespace %s: %w", t.name, err)
	}
	t.uid = ns.UID
	return t, nil
}

func (r *rig) optIn(ctx context.Context) (*tenant, error) {
	return r.create(ctx, "team", r.optInLabels())
}

// optInLabels returns a copy, since a client decodes its answer into the object that it sent.
func (r *rig) optInLabels() labels.Set { return labels.Merge(r.Server.OptIn, nil) }

// goal lists what to wait for in a namespace.
type goal func(*tenant) []chan struct{}

func complete(t *tenant) []chan struct{}             { return []chan struct{}{t.complete} }
func completeAndOnboarded(t *tenant) []chan struct{} { return []chan struct{}{t.complete, t.onboarded} }
func failed(t *tenant) []chan struct{}               { return []chan struct{}{t.failed} }

func await(ctx context.Context, t *tenant, until goal) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for _, reached := range until(t) {
		select {
		case <-reached:
		case <-ctx.Done():
			return fmt.Errorf("wait for namespace %s: %w", t.name, ctx.Err())
		}
	}
	return nil
}

// timing is how long it took until the six objects were seen, and until Onboarded, in seconds.
type timing struct{ complete, onboarded float64 }

// burst makes namespaces as quickly as its clients can, and times them from the first request to the last sighting.
func (r *rig) burst(ctx context.Context, count int, create maker, until goal) (timing, error) {
	tenants := make([]*tenant, count)
	group, groupCtx := errgroup.WithContext(ctx)
	group.SetLimit(clients)
	began := time.Now()
	for i := range tenants {
		group.Go(func() (err error) {
			tenants[i], err = create(groupCtx)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return timing{}, err
	}
	var longest timing
	for _, t := range tenants {
		if err := await(ctx, t, until); err != nil {
			return timing{}, err
		}
		took := r.since(began, t)
		longest = timing{max(longest.complete, took.complete), max(longest.onboarded, took.onboarded)}
	}
	return longest, nil
}

func (r *rig) since(began time.Time, t *tenant) timing {
	r.mu.Lock()
	defer r.mu.Unlock()
	return timing{t.completeAt.Sub(began).Seconds(), t.onboardedAt.Sub(began).Seconds()}
}

// oneAtATime makes each namespace when the last is done, for as long as more says, and returns the medians.
func (r *rig) oneAtATime(ctx context.Context, create maker, until goal, more func(done int) bool) (timing, error) {
	var toComplete, toOnboarded []float64
	for len(toComplete) == 0 || more(len(toComplete)) {
		t, err := create(ctx)
		if err != nil {
			return timing{}, err
		}
		if err := await(ctx, t, until); err != nil {
			return timing{}, err
		}
		took := r.since(t.asked, t)
		toComplete, toOnboarded = append(toComplete, took.complete), append(toOnboarded, took.onboarded)
	}
	return timing{median(toComplete), median(toOnboarded)}, nil
}

func upTo(count int) func(int) bool { return func(done int) bool { return done < count } }
