package serve

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/internal/fence"
)

const (
	// leaseDuration is how long the others wait for a renewal before they take over.
	leaseDuration = 15 * time.Second
	// leaseTrusted ends a second sooner, to leave time for a request that is on its way.
	leaseTrusted = leaseDuration - time.Second
	// dialTimeout is client-go's own.
	dialTimeout = 30 * time.Second

	releaseTimeout = 5 * time.Second
)

var errLeaseOverdue = errors.New("leader election lost: the lease was not renewed in time, so another replica may lead")

// leaseClock stops a leader whose lease may have run out. The election alone would let one
// that wakes from a stall work on, from stale caches and beside its successor, for ten seconds.
type leaseClock struct {
	// renewed is when the latest renewal that worked was sent.
	renewed atomic.Pointer[time.Time]
}

type roundTripper func(*http.Request) (*http.Response, error)

func (r roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return r(request) }

// fence returns a config whose clients send nothing once the lease is overdue.
// The election needs it too: a renewal after that would let the work go on from stale caches.
func (c *leaseClock) fence(config *rest.Config) (*rest.Config, error) {
	config = rest.CopyConfig(config)
	config.Dial = fence.Dialer{Check: c.check, Timeout: dialTimeout}.DialContext
	// Given a Dial, client-go would open connections anew for each client.
	shared, transportErr := rest.TransportFor(config)
	server, _, urlErr := rest.DefaultServerUrlFor(config)
	if err := errors.Join(transportErr, urlErr); err != nil {
		return nil, fmt.Errorf("make the leader's Kubernetes client: %w", err)
	}
	return &rest.Config{Host: server.String(), Transport: shared, QPS: config.QPS, UserAgent: config.UserAgent}, nil
}

// observe returns a config for the election, through which the clock sees each renewal.
func (c *leaseClock) observe(config *rest.Config) *rest.Config {
	config = rest.CopyConfig(config)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(request *http.Request) (*http.Response, error) {
			sent := time.Now()
			response, err := next.RoundTrip(request)
			if err == nil && response.StatusCode < http.StatusMultipleChoices && request.Method != http.MethodGet && isLease(request) {
				c.renewed.Store(&sent)
			}
			return response, err
		})
	})
	return config
}

func isLease(request *http.Request) bool {
	return strings.Contains(request.URL.Path, "/apis/coordination.k8s.io/")
}

func (c *leaseClock) check() error {
	if renewed := c.renewed.Load(); renewed != nil && time.Since(*renewed) > leaseTrusted {
		return errLeaseOverdue
	}
	return nil
}

// whileTrusted returns what run does or, once the lease is overdue, an error without waiting for it. Nothing is
// left to finish then, and stopping the manager would race with the election, which may be doing the same.
func (c *leaseClock) whileTrusted(ctx context.Context, run func(context.Context) error) error {
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	ticker := time.NewTicker(250 * time.Millisecond)
	defer ticker.Stop()
	for c.check() == nil {
		select {
		case err := <-ended:
			return err
		case <-ticker.C:
		}
	}
	return errLeaseOverdue
}

// releaseLease lets another replica lead at once. Call it when all work has ended. The election's own
// release would also come after failed renewals, while the work goes on, and whoever holds the lease by then.
func (p *process) releaseLease(ctx context.Context) error {
	if p.lease.renewed.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		lease := &coordinationv1.Lease{}
		// A lease that was read before it is overdue is still ours.
		if err := cmp.Or(p.client.Get(ctx, client.ObjectKey{Namespace: p.Namespace, Name: cluster.LeaseName}, lease), p.lease.check()); err != nil {
			return err
		}
		lease.Spec.HolderIdentity = new("")
		return p.client.Update(ctx, lease)
	})
}
