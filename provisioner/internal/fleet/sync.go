package fleet

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/rollout"
)

const (
	// countsInterval spaces the writes that only follow the parts, and editInterval all others.
	countsInterval = time.Second
	editInterval   = 20 * time.Millisecond
	// recheckInterval is how often a Component that is not ready looks again.
	recheckInterval = 3 * time.Second
)

// run does a Component's work until ctx ends. No object is made before the finalizer is on.
func (c *component) run(ctx context.Context) {
	var background sync.WaitGroup
	defer func() {
		background.Wait()
		c.mu.Lock()
		objects := c.worker.Inventory
		c.mu.Unlock()
		objects.Close()
	}()
	for attempt := 1; ; attempt++ {
		err := c.setFinalizer(ctx)
		if err == nil {
			break
		}
		if c.logSyncError(ctx, err); !sleep(ctx, dispatch.Backoff(attempt)) {
			return
		}
	}

	durableKnown := make(chan struct{})
	known := sync.OnceFunc(func() { close(durableKnown) })
	background.Go(func() { c.dispatcher.Run(ctx) })
	background.Go(func() {
		for ctx.Err() == nil {
			c.mu.Lock()
			durableCtx, stop := context.WithCancel(ctx)
			external := c.external()
			c.restartDurable = stop
			c.mu.Unlock()
			c.keepDurable(durableCtx, external, known)
			stop()
		}
	})
	select {
	case <-durableKnown:
		background.Go(func() { c.feed.Run(ctx, c.publish) })
		c.syncEvery(ctx)
	case <-ctx.Done():
	}
}

func (c *component) syncEvery(ctx context.Context) {
	for failures := 0; ; {
		again, err := c.sync(ctx)
		if failures++; err == nil {
			failures = 0
		} else {
			c.logSyncError(ctx, err)
			again = min(dispatch.Backoff(failures), recheckInterval)
		}
		var timer <-chan time.Time
		if again > 0 {
			timer = time.After(again)
		}
		counts := time.After(countsInterval)
		if !sleep(ctx, editInterval) {
			return
		}
		select {
		case <-c.changed:
			select {
			case <-counts:
			case <-c.edited:
			case <-timer:
			case <-ctx.Done():
			}
		case <-c.edited:
		case <-timer:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return
		}
	}
}

func (c *component) logSyncError(ctx context.Context, err error) {
	if ctx.Err() == nil && !apierrors.IsNotFound(err) {
		c.log.Warn("Cannot update the Component; trying again", zap.Error(err))
	}
}

// sync brings the Component's revisions, watches and status up to date, and says when to look again unasked.
func (c *component) sync(ctx context.Context) (again time.Duration, err error) {
	saveErr := c.saveRevisions(ctx)
	watched := c.startWatches(ctx)
	checkErr := errors.Join(c.checkGatePolicy(ctx), c.checkKeptParts(ctx))
	if ctx.Err() != nil {
		return 0, ctx.Err()
	}

	var before, after v1alpha1.ComponentStatus
	var step rollout.Step
	err = c.updateStatus(ctx, func(status *v1alpha1.ComponentStatus) {
		before = *status.DeepCopy()
		step = c.summarize(status, watched, saveErr)
		after = *status.DeepCopy()
	})
	if err != nil || saveErr != nil {
		return 0, errors.Join(err, saveErr)
	}
	c.mu.Lock()
	c.follow(step, after.ObservedGeneration)
	c.announceComponent(&before, &after)
	c.worker.Inventory.Retain(c.uses())
	finished := c.object.DeletionTimestamp != nil && watched.err == nil && c.hasLeftEverywhere()
	c.mu.Unlock()

	if finished {
		return 0, c.updateMetadata(ctx, func(object *v1alpha1.Component) { controllerutil.RemoveFinalizer(object, v1alpha1.FinalizerCleanup) })
	}
	spend, err := c.spendApproval(ctx)
	// With no part to run into it, only the slow check notices that a key or a source has gone.
	waits := []time.Duration{step.Wait, spend, c.CheckInterval}
	if recent := after.RecentRemovals; recent != nil {
		waits = append(waits, max(time.Until(recent.LastAt.Add(removals.Window+time.Second)), 0)) // to take the count off the status
	}
	if watched.err != nil || watched.inputsErr != nil {
		waits = append(waits, recheckInterval)
	}
	if waits = slices.DeleteFunc(waits, func(d time.Duration) bool { return d == 0 }); len(waits) > 0 {
		again = slices.Min(waits)
	}
	return again, errors.Join(err, checkErr, c.setFinalizer(ctx))
}

func (c *component) hasLeftEverywhere() bool {
	for p := range c.parts() {
		if p.goal.action != none || p.running || p.namespace.shows(c.name) {
			return false
		}
	}
	return true
}

func (c *component) setFinalizer(ctx context.Context) error {
	return c.updateMetadata(ctx, func(object *v1alpha1.Component) {
		if object.DeletionTimestamp == nil {
			controllerutil.AddFinalizer(object, v1alpha1.FinalizerCleanup)
		}
	})
}

func (c *component) updateStatus(ctx context.Context, change func(*v1alpha1.ComponentStatus)) error {
	return c.update(ctx, func(object *v1alpha1.Component) { change(&object.Status) },
		func(ctx context.Context, _, changed *v1alpha1.Component) error {
			return c.Components.Status().Update(ctx, changed)
		})
}

func (c *component) updateMetadata(ctx context.Context, change func(*v1alpha1.Component)) error {
	return c.update(ctx, change, func(ctx context.Context, stored, changed *v1alpha1.Component) error {
		return c.Components.Patch(ctx, changed, client.MergeFromWithOptions(stored, client.MergeFromWithOptimisticLock{}))
	})
}

// update runs change, under the mutex, on a copy of the object, and sends what differs.
func (c *component) update(ctx context.Context, change func(*v1alpha1.Component),
	send func(ctx context.Context, stored, changed *v1alpha1.Component) error,
) error {
	c.updating.Lock()
	defer c.updating.Unlock()
	request := func(object *v1alpha1.Component, do func(context.Context) error) error {
		return c.componentMirror.Write(mirror.Key{Name: c.name}, func() (metav1.Object, error) {
			return kube.Timed(ctx, func(ctx context.Context) (*v1alpha1.Component, error) { return object, do(ctx) })
		})
	}
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		c.mu.Lock()
		stored := c.object
		changed := stored.DeepCopy()
		change(changed)
		c.mu.Unlock()
		if equality.Semantic.DeepEqual(stored, changed) {
			return nil
		}
		err := request(changed, func(ctx context.Context) error { return send(ctx, stored, changed) })
		if apierrors.IsConflict(err) {
			fresh := &v1alpha1.Component{}
			if err := request(fresh, func(ctx context.Context) error { return c.Components.Get(ctx, client.ObjectKey{Name: c.name}, fresh) }); err != nil {
				return err
			}
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("write Component %s: %w", c.name, err)
	}
	return nil
}
