package cluster

import (
	"context"
	"fmt"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// LeaseName names the Lease that the leader holds, in the server's namespace.
const LeaseName = "nsonboard"

// Await polls until done says so, or patience ends.
func Await(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	deadline := time.Now().Add(patience)
	return wait.PollUntilContextCancel(ctx, 250*time.Millisecond, true, func(context.Context) (bool, error) {
		finished, err := done()
		return finished || time.Now().After(deadline), err
	})
}

// AwaitRenewal sees the Lease change, which unlike its age needs no clock in step with the server's.
// The leader is empty if it did not, and leased is false if there is none.
func (c *Cluster) AwaitRenewal(ctx context.Context, namespace string, patience time.Duration) (leader string, leased bool, err error) {
	var first string
	err = Await(ctx, patience, func() (bool, error) {
		lease := &coordinationv1.Lease{}
		if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: LeaseName}, lease); err != nil {
			return true, client.IgnoreNotFound(err)
		}
		if !leased {
			leased, first = true, lease.ResourceVersion
		}
		if lease.ResourceVersion != first {
			leader, _, _ = strings.Cut(ptr.Deref(lease.Spec.HolderIdentity, ""), "_")
		}
		return leader != "", nil
	})
	return leader, leased, err
}

// ProbeWebhook tries a Component with no resources, which only the webhook refuses. That one fails closed, and so brings an outage to light.
func (c *Cluster) ProbeWebhook(ctx context.Context) error {
	return c.Create(ctx, &v1alpha1.Component{ObjectMeta: metav1.ObjectMeta{GenerateName: "nsonboard-probe-"}}, client.DryRunAll)
}

// Liveness is what can be told of whether the server runs.
type Liveness int

// The answers. It cannot be told without the rights, or of a server with neither a Lease nor webhooks.
const (
	Unknown Liveness = iota
	Alive
	Down
)

// AwaitServer waits for a sign of life: a renewal of the Lease, or else the webhook's answer.
func (c *Cluster) AwaitServer(ctx context.Context, patience time.Duration) (liveness Liveness, err error) {
	server, err := c.FindServer(ctx, "")
	if err != nil {
		return Unknown, err
	}
	switch leader, leased, err := c.AwaitRenewal(ctx, server.Namespace, patience); {
	case leader != "":
		return Alive, nil
	case err != nil && !apierrors.IsForbidden(err):
		return Unknown, fmt.Errorf("read the server's Lease: %w", err)
	case leased:
		return Down, nil
	}
	return c.awaitWebhook(ctx, patience)
}

// renewalGap is the longest time between two renewals by a leader that is well.
const renewalGap = 4 * time.Second

// GlanceAtServer takes no time unless the Lease or the webhook gives cause for doubt.
func (c *Cluster) GlanceAtServer(ctx context.Context) (Liveness, error) {
	probe, cancel := context.WithTimeout(ctx, renewalGap)
	defer cancel()
	liveness, probeErr := c.awaitWebhook(probe, 0)
	stored := &coordinationv1.Lease{}
	server, err := c.FindServer(ctx, "")
	if err == nil {
		err = c.Get(ctx, client.ObjectKey{Namespace: server.Namespace, Name: LeaseName}, stored)
	}
	if err != nil {
		return liveness, nil // with no Lease to read the webhook decides, and a cluster that is away fails the next read
	}
	lease := stored.Spec
	if probeErr == nil && liveness != Down && ptr.Deref(lease.HolderIdentity, "") != "" && lease.RenewTime != nil && time.Since(lease.RenewTime.Time) < renewalGap {
		return Alive, nil
	}
	return c.AwaitServer(ctx, renewalGap)
}

func (c *Cluster) awaitWebhook(ctx context.Context, patience time.Duration) (liveness Liveness, err error) {
	err = Await(ctx, patience, func() (bool, error) {
		switch err := c.ProbeWebhook(ctx); {
		case apierrors.IsInvalid(err):
			liveness = Alive
		case apierrors.IsInternalError(err):
			liveness = Down
		case err != nil && !apierrors.IsForbidden(err):
			return false, fmt.Errorf("try the server's webhook: %w", err)
		}
		return liveness != Down, nil
	})
	return liveness, err
}
