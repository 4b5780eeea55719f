package overview

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// rightPatience is how long Poll bears a refusal at first, since the tenant's right may come from a Component.
const rightPatience = 5 * time.Second

// Poll is Watch for a tenant, who may get one namespace and nothing else.
func Poll(ctx context.Context, c *cluster.Cluster, name string, out *screen.Screen, enough func(*Overview) bool) (*Overview, error) {
	read := func() (*Overview, error) {
		stored := &corev1.Namespace{}
		if err := c.Get(context.WithoutCancel(ctx), client.ObjectKey{Name: name}, stored); err != nil {
			return nil, err
		}
		f := summarize(nsmeta.Selector{}, nil, []*corev1.Namespace{stored}, true)
		f.tenantView = true
		return f, nil
	}
	began := time.Now()
	all, err := read()
	for apierrors.IsForbidden(err) && time.Since(began) < rightPatience && sleep(ctx) {
		all, err = read()
	}
	bar := &bar{out: out}
	for ; err == nil; all, err = read() {
		if err = bar.draw(all.progress(out.Width)); err != nil || enough(all) || !sleep(ctx) {
			break
		}
	}
	bar.end()
	if err != nil {
		return nil, err
	}
	return all, out.Flush()
}

// settledAlone is Settled for a namespace whose Components cannot be read.
func (ns Namespace) settledAlone() bool {
	if len(ns.Parts) == 0 {
		// The server writes the condition once it has decided that there are none.
		return ns.Phase == v1alpha1.PhasePending && !ns.Since.IsZero()
	}
	// A part that waits for another moves only if that one does.
	stuck := []string{v1alpha1.ReasonSuspended, v1alpha1.ReasonPaused, v1alpha1.ReasonRemovalHeld, v1alpha1.ReasonWaitingForDependency}
	return !slices.ContainsFunc(ns.Parts, func(p Part) bool {
		return (p.Phase == v1alpha1.PhasePending || p.Phase == v1alpha1.PhaseRemoving) && !slices.Contains(stuck, p.Reason)
	})
}
