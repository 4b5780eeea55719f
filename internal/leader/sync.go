package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// countsInterval spaces the syncs that only follow the parts, and editInterval all others.
	countsInterval = time.Second
	editInterval   = 20 * time.Millisecond
	// countsPerSecond spaces the former further where many Components write, since each write is costly.
	countsPerSecond   = 10
	maxCountsInterval = 10 * time.Second
	maxSyncBackoff    = 3 * time.Second
	// gatePolicyAge is how long it is taken on trust that the gate policy is installed, or is not.
	gatePolicyAge = 10 * time.Second
)

func (c *component) syncEvery(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; {
		again, err := c.sync(ctx)
		if failures++; err == nil {
			failures = 0
		} else {
			c.logSyncError(ctx, err)
			again = min(dispatch.Backoff(failures), maxSyncBackoff)
		}
		// With no part to run into it, only the slow check notices that a key or a source has gone.
		var timer <-chan time.Time
		if again = min(cmp.Or(again, c.CheckInterval), cmp.Or(c.CheckInterval, again)); again > 0 {
			timer = time.After(again)
		}
		countsDue := time.Now().Add(countsInterval)
		sleep(ctx, editInterval)
		select {
		case <-c.syncSoon:
			select {
			case <-time.After(max(time.Until(countsDue), time.Until(c.nextWrite))):
			case <-c.syncNow:
			case <-timer:
			case <-ctx.Done():
			}
		case <-c.syncNow:
		case <-timer:
		case <-ctx.Done():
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
	// First too, so that a new restricted parameter is in force by the time that the status tells of the edit.
	if _, err := c.update(ctx, core.MetadataDue{Component: c.name}); err != nil {
		return 0, err
	}
	c.mu.Lock()
	inspect := askLocked(c, core.SyncDue{Component: c.name})
	if inspect == nil {
		c.mu.Unlock()
		return 0, nil
	}
	maps.DeleteFunc(c.revisions, func(id string, _ *render.Revision) bool {
		return id != c.latest && !slices.Contains(inspect.Revisions, id)
	})
	revisions, w := maps.Clone(c.revisions), c.worker
	c.mu.Unlock()

	if inspect.Object.DeletionTimestamp != nil {
		c.send(core.DeletionChecked{Object: inspect.Object, Deletion: c.whyDeleted(ctx, inspect.Object)})
	}
	saveErr := c.saveRevisions(ctx, *inspect, revisions)
	found := w.Inspect(ctx, *inspect, revisions)
	if found.WatchErr == nil {
		found.WatchErr = c.migrate(ctx)
	}
	checkErr := c.checkGatePolicy(ctx, inspect.Object)
	if found.SaveErr, found.GatePolicy = saveErr, c.gatePolicy; ctx.Err() != nil {
		return 0, ctx.Err()
	}
	wrote, err := c.update(ctx, found)
	if err != nil || saveErr != nil {
		return 0, errors.Join(err, saveErr)
	}
	if wrote {
		now := time.Now()
		c.nextWrite = now.Add(min(c.countsLimiter.Reserve().DelayFrom(now), maxCountsInterval))
	}

	c.mu.Lock()
	next := askLocked(c, core.Synced{Component: c.name})
	if c.components[c.name] == c {
		c.worker.Inventory.Retain(c.state.Component(c.name), c.revisions)
		flag := map[bool]float64{true: 1}
		metrics.Backlog.WithLabelValues(c.name).Set(float64(next.Backlog))
		for why, count := range map[string]int{"failed": next.Stuck.Failed, "waiting": next.Stuck.Waiting, "paused": next.Stuck.Paused, "expired": next.Stuck.Expired} {
			metrics.StuckParts.WithLabelValues(c.name, why).Set(float64(count))
		}
		metrics.ComponentReady.WithLabelValues(c.name).Set(flag[next.Ready])
		metrics.RolloutHalted.WithLabelValues(c.name).Set(flag[next.Halted])
		metrics.RemovalsHeld.WithLabelValues(c.name).Set(float64(next.Held))
	}
	c.mu.Unlock()
	_, err = c.update(ctx, core.MetadataDue{Component: c.name})
	return next.After, errors.Join(err, checkErr)
}

func (c *component) saveRevisions(ctx context.Context, inspect core.Inspect, revisions map[string]*render.Revision) error {
	inUse := sets.New(inspect.Revisions...)
	for id := range inUse.Difference(c.saved) {
		if err := c.history.save(ctx, inspect.Object, revisions[id]); err != nil {
			return err
		}
		c.saved.Insert(id)
	}
	for id := range c.saved.Difference(inUse) {
		if err := c.history.delete(ctx, c.name, id); err != nil {
			return err
		}
		c.saved.Delete(id)
	}
	return nil
}

func (c *component) checkGatePolicy(ctx context.Context, object *v1alpha1.Component) error {
	if !object.Spec.HoldPods || c.AdmissionFailsClosed || time.Since(c.gatePolicyChecked) < gatePolicyAge {
		return nil
	}
	installed, err := kube.Timed(ctx, "MutatingAdmissionPolicy", func(ctx context.Context) (bool, error) {
		return gate.PolicyInstalled(ctx, c.kube.Discovery().RESTClient())
	})
	if err == nil {
		c.gatePolicy, c.gatePolicyChecked = installed, time.Now()
	}
	return err
}

// update asks a question, and stores its answer, if there is one.
func (c *component) update(ctx context.Context, question core.Question[*core.ComponentUpdate]) (wrote bool, err error) {
	if askOf(c, question) == nil {
		return false, nil
	}
	c.updating.Lock()
	defer c.updating.Unlock()
	err = retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		e := askOf(c, question) // again, since another's write may have done for this one too
		if wrote = e != nil; !wrote {
			return nil
		}
		_, err := c.writeComponent(ctx, *e)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("write Component %s: %w", c.name, err)
	}
	return wrote, nil
}

// writeComponent returns the Component as stored. After a conflict the mirror has the newer one.
func (l *Leader) writeComponent(ctx context.Context, e core.ComponentUpdate) (*v1alpha1.Component, error) {
	request := func(object *v1alpha1.Component, do func(context.Context) error) error {
		return l.componentMirror.Write(mirror.Key{Name: e.Stored.Name}, func() (metav1.Object, error) {
			return kube.Timed(ctx, "Component", func(ctx context.Context) (*v1alpha1.Component, error) { return object, do(ctx) })
		})
	}
	changed := e.Changed.DeepCopy() // the client decodes its answer into it
	err := request(changed, func(ctx context.Context) error {
		if e.Status {
			return l.componentClient.Status().Update(ctx, changed)
		}
		return l.componentClient.Patch(ctx, changed, client.MergeFromWithOptions(e.Stored, client.MergeFromWithOptimisticLock{}))
	})
	if fresh := (&v1alpha1.Component{}); apierrors.IsConflict(err) {
		return nil, cmp.Or(request(fresh, func(ctx context.Context) error {
			return l.componentClient.Get(ctx, client.ObjectKey{Name: e.Stored.Name}, fresh)
		}), err)
	}
	return changed, err
}
