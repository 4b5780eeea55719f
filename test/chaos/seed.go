package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	// healWithin is the promise, counted from the end of the last fault.
	healWithin = time.Minute
	// tryTimeout bounds one try of many: a NATS cluster never answers a request that meets an election.
	tryTimeout = 5 * time.Second
)

// runSeed leaves the logs in dir. After an error the control plane is of no more use.
func runSeed(ctx context.Context, plane *harness.ControlPlane, binary string, p plan, dir string) (result outcome, err error) {
	result = outcome{Seed: p.seed, Churn: map[string]int{}}
	if err := errors.Join(os.RemoveAll(dir), os.MkdirAll(dir, 0o755)); err != nil {
		return result, err
	}
	history, err := os.Create(filepath.Join(dir, "history.log"))
	if err != nil {
		return result, err
	}
	defer func() { err = errors.Join(err, history.Close()) }()

	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	r := &rig{plan: p, plane: plane, dir: dir, checker: check.New(p.shape.failClosed, history, stop)}
	r.checker.Note("seed %d: %s", p.seed, p)
	if err := r.checker.Follow(ctx, plane.EtcdURL); err != nil {
		return result, err
	}
	if err = r.start(ctx, binary); err == nil {
		err = r.exercise(ctx, stop, &result)
	}
	if err != nil {
		stop(err)
	}
	result.Checked = r.checker.Counts()
	closeErr := r.close(ctx)
	return result, errors.Join(context.Cause(ctx), closeErr)
}

func (r *rig) exercise(ctx context.Context, fail func(error), result *outcome) error {
	watchCtx, stopWatching := context.WithCancel(ctx)
	var watchers sync.WaitGroup
	defer func() {
		stopWatching()
		watchers.Wait()
		for _, replica := range r.replicas {
			result.Exits += replica.exits
		}
	}()
	watchers.Go(func() { r.watchBacklog(watchCtx) })
	watchers.Go(func() {
		if err := r.subscribe(watchCtx); err != nil {
			fail(err)
		}
	})
	for _, replica := range r.replicas {
		watchers.Go(func() {
			if err := replica.supervise(watchCtx); err != nil {
				fail(err)
			}
		})
	}

	churnCtx, stopChurn := context.WithCancel(ctx)
	users := &churn{rig: r, done: result.Churn}
	var churning sync.WaitGroup
	churning.Go(func() { users.run(churnCtx) })
	var resolved bool
	churning.Go(func() {
		var err error
		if resolved, err = r.makeMistake(ctx, churnCtx.Done()); err != nil {
			fail(err)
		}
	})
	r.injectFaults(ctx, fail, result)
	lastFault := time.Now()
	stopChurn()
	churning.Wait()

	healed, err := r.awaitHealing(ctx, lastFault)
	users.pods.Wait()
	if err != nil {
		return err
	}
	result.HealSeconds = healed.Sub(lastFault).Seconds()
	when := " during the faults"
	if !resolved {
		when = " after the healing"
		if err := r.resolveLate(ctx); err != nil {
			return err
		}
	}
	result.Churn[r.plan.mistake.name+when]++
	return r.removeWorkload(ctx)
}

func (r *rig) injectFaults(ctx context.Context, fail func(error), result *outcome) {
	byTarget := map[string][]step{}
	for _, s := range r.plan.steps {
		byTarget[s.target] = append(byTarget[s.target], s)
	}
	began := time.Now()
	var targets sync.WaitGroup
	var mu sync.Mutex
	for _, steps := range byTarget {
		targets.Go(func() {
			for _, s := range steps {
				if !sleep(ctx, s.at-time.Since(began)) {
					return
				}
				r.awaitWrite(ctx)
				r.checker.Note("FAULT %s begins, variant %d", s.name, s.variant)
				err := s.inject(r, ctx, s)
				r.checker.Note("FAULT %s is over (error: %v)", s.name, err)
				mu.Lock()
				switch {
				case err == nil:
					result.Faults = append(result.Faults, s.name)
				case errors.Is(err, errUnmet):
					result.Unmet = append(result.Unmet, s.name)
				default:
					fail(fmt.Errorf("inject %s: %w", s.name, err))
				}
				mu.Unlock()
			}
		})
	}
	targets.Wait()
}

// awaitWrite gives nsonboard a moment to be in the middle of something, which is when a fault does most harm.
func (r *rig) awaitWrite(ctx context.Context) {
	work := harness.Match{Verbs: harness.Writes, Where: func(request harness.Request) bool { return request.Resource != "leases" }}
	for end := time.Now().Add(2 * time.Second); len(r.proxy.InFlight(work)) == 0 && time.Now().Before(end); {
		if !sleep(ctx, 2*time.Millisecond) {
			return
		}
	}
}

// awaitHealing returns since when all has been right. One more namespace shows that new work is served too.
func (r *rig) awaitHealing(ctx context.Context, lastFault time.Time) (since time.Time, err error) {
	canary := r.namespaceName("canary")
	r.checker.Name(canary)
	created := false
	err = harness.Poll(ctx, healWithin-time.Since(lastFault), func(ctx context.Context) error {
		if !created {
			err := r.plane.Admin.Create(ctx, tenantNamespace(canary, map[string]string{harness.EnabledLabel: "true", check.TierLabel: "gold"}))
			if created = client.IgnoreAlreadyExists(err) == nil; !created {
				return err
			}
		}
		if err := r.checker.Knows(canary); err != nil {
			return err
		}
		if err := r.checker.Healed(); err != nil {
			since = time.Time{}
			return err
		}
		if since.IsZero() {
			since = time.Now()
			r.checker.Note("healed")
		}
		return errors.Join(r.serving(ctx), r.tidy(ctx))
	})
	if err != nil {
		return since, &check.ViolationError{Invariant: check.Heals, Detail: fmt.Sprintf("not within %s of the last fault; %v", healWithin, err)}
	}
	return since, nil
}

func (r *rig) tidy(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	queued, err := harness.Subjects(ctx, r.js, harness.WorkStream, ">")
	return errors.Join(err, r.checker.Tidy(queued))
}

// removeWorkload deletes the Components, which must take all of theirs along and nothing else, and then opts the namespaces out.
func (r *rig) removeWorkload(ctx context.Context) error {
	admin := r.plane.Admin
	r.checker.Note("deleting the Components")
	if err := r.approveRemovals(ctx); err != nil {
		return fmt.Errorf("approve the herd's removal: %w", err)
	}
	for _, name := range check.Components {
		if err := r.persist(ctx, func(ctx context.Context) error {
			return client.IgnoreNotFound(admin.Delete(ctx, harness.Component(name)))
		}); err != nil {
			return fmt.Errorf("delete Component %s: %w", name, err)
		}
	}
	if err := r.awaitRest(ctx, "the Components were deleted", r.checker.NoComponents); err != nil {
		return err
	}
	// Opting out costs the control plane far less than deleting.
	optOut := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata": {"labels": {%q: null}}}`, harness.EnabledLabel))
	for _, name := range r.checker.Names() {
		err := r.persist(ctx, func(ctx context.Context) error {
			return client.IgnoreNotFound(admin.Patch(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}, optOut))
		})
		if err != nil {
			return fmt.Errorf("opt %s out: %w", name, err)
		}
	}
	return r.awaitRest(ctx, "the namespaces opted out", r.checker.NoneEnabled)
}

func (r *rig) awaitRest(ctx context.Context, after string, seen func() error) error {
	err := harness.Poll(ctx, healWithin, func(context.Context) error {
		return errors.Join(seen(), r.checker.Healed(), r.checker.Tidy(nil))
	})
	if err != nil {
		return &check.ViolationError{Invariant: check.Heals, Detail: fmt.Sprintf("%s; %v", after, err)}
	}
	return nil
}
