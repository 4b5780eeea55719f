package main

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

// mistake is something that an operator does to the herd, and that nsonboard must stop until the operator resolves it.
type mistake struct {
	name            string
	commit, resolve func(*rig, context.Context) error
}

var mistakes = []mistake{
	{"bad edit reverted", editHerd(check.BadEdit), editHerd(check.GoodEdit)},
	{"mass removal approved", enableHerd(false), (*rig).approveRemovals},
	{"mass removal undone", enableHerd(false), enableHerd(true)},
}

// makeMistake commits the plan's mistake. It also resolves it, if its time is up and it has been stopped before the faults end.
func (r *rig) makeMistake(ctx context.Context, faultsOver <-chan struct{}) (resolved bool, err error) {
	m := r.plan.mistake
	if !sleep(ctx, r.plan.mistakeAt) {
		return false, context.Cause(ctx)
	}
	r.checker.Note("MISTAKE begins: %s", m.name)
	if err := m.commit(r, ctx); err != nil {
		return false, fmt.Errorf("commit the mistake: %w", err)
	}
	for wait := r.plan.mistakeLasts; ; wait = 100 * time.Millisecond {
		select {
		case <-faultsOver:
			return false, nil
		case <-time.After(wait):
		}
		if r.checker.Stopped() == nil {
			return true, r.resolveMistake(ctx)
		}
	}
}

func (r *rig) resolveMistake(ctx context.Context) error {
	r.checker.Note("MISTAKE was stopped, and is being resolved")
	if err := r.plan.mistake.resolve(r, ctx); err != nil {
		return fmt.Errorf("resolve the mistake: %w", err)
	}
	return nil
}

// resolveLate ends a mistake that has stood through the faults and the healing.
func (r *rig) resolveLate(ctx context.Context) error {
	if err := r.awaitRest(ctx, "the mistake was made", r.checker.Stopped); err != nil {
		return err
	}
	if err := r.resolveMistake(ctx); err != nil {
		return err
	}
	return r.awaitRest(ctx, "the mistake was resolved", r.checker.NoMistake)
}

func (r *rig) herdName(i int) string { return r.namespaceName(fmt.Sprintf("herd-%02d", i)) }

// createHerd returns once it is onboarded.
func (r *rig) createHerd(ctx context.Context) error {
	for i := range check.HerdSize {
		r.checker.Name(r.herdName(i))
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.herdName(i), Labels: check.HerdLabels(i)}}
		if err := r.plane.Admin.Create(ctx, ns); err != nil {
			return fmt.Errorf("create namespace %s: %w", ns.Name, err)
		}
	}
	return r.awaitRest(ctx, "the herd was made", func() error { return r.checker.Knows(r.herdName(check.HerdSize - 1)) })
}

func editHerd(generation int64) func(*rig, context.Context) error {
	return func(r *rig, ctx context.Context) error {
		spec, err := specJSON(check.Herd, check.Spec(check.Herd, generation, "", ""))
		if err != nil {
			return err
		}
		return r.mergePatch(ctx, harness.Component(check.Herd), fmt.Sprintf(`{"spec": %s}`, spec))
	}
}

// enableHerd goes one by one, so the guard cannot tell the first removals from ordinary ones.
// It is paced, so that a fault finds it half done on a fast machine too.
func enableHerd(enabled bool) func(*rig, context.Context) error {
	return func(r *rig, ctx context.Context) error {
		pace := time.NewTicker(200 * time.Millisecond)
		defer pace.Stop()
		for i := range check.HerdSize {
			<-pace.C
			ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.herdName(i)}}
			if err := r.mergePatch(ctx, ns, fmt.Sprintf(`{"metadata": {"labels": {%q: "%t"}}}`, harness.EnabledLabel, enabled)); err != nil {
				return err
			}
		}
		return nil
	}
}

// approveRemovals gives the time finely, so that an approval never repeats one that is spent.
func (r *rig) approveRemovals(ctx context.Context) error {
	return r.mergePatch(ctx, harness.Component(check.Herd),
		fmt.Sprintf(`{"metadata": {"annotations": {%q: %q}}}`, check.ApprovalAnnotation, time.Now().Format(time.RFC3339Nano)))
}

func (r *rig) mergePatch(ctx context.Context, object client.Object, patch string) error {
	return r.persist(ctx, func(ctx context.Context) error {
		return r.plane.Admin.Patch(ctx, object, client.RawPatch(types.MergePatchType, []byte(patch)))
	})
}
