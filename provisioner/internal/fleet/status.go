package fleet

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/internal/status"
)

const (
	statusWriters = 16
	// failureDelay lets the other parts' outcomes share the write of a failure.
	failureDelay = 100 * time.Millisecond
	// untrueFor is how long a namespace may say Active while a repair is under way.
	untrueFor = time.Second
	// overdueAfter is how long a part may wait for its turn before the sweep has its namespace say so.
	overdueAfter = 10 * time.Second
	drainTimeout = 2 * time.Second
)

// scheduleStatus decides when to write. While work is in progress a write
// would soon be overwritten, so it waits unless the Namespace would mislead.
func (f *Fleet) scheduleStatus(ns *namespace, lane feed.Lane) {
	if ns.stored == nil {
		return
	}
	has := func(test func(*part) bool) bool { return slices.ContainsFunc(ns.parts, test) }
	switch phase := ns.phase(); {
	case !has((*part).inProgress) || ns.opensGate():
		f.writeStatusSoon(ns.name, lane, 0)
	case has(func(p *part) bool { return p.state.Phase == v1alpha1.PhaseFailed }) && (lane == feed.Urgent || phase != v1alpha1.PhaseFailed):
		f.writeStatusSoon(ns.name, lane, failureDelay)
	// NATS or a subscriber may be away for any time, and the other parts' news must not wait for them.
	case has(func(p *part) bool { return p.inProgress() && (p.component.queueErr() != nil || p.component.external()) }),
		lane == feed.Urgent && phase != v1alpha1.PhasePending && phase != v1alpha1.PhaseRemoving:
		f.writeStatusSoon(ns.name, lane, untrueFor)
	}
}

func (f *Fleet) writeStatusSoon(name string, lane feed.Lane, after time.Duration) {
	f.statusQueue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(lane)), After: after}, name)
}

func (f *Fleet) writeStatuses(ctx context.Context) {
	for {
		name, lane, shutDown := f.statusQueue.GetWithPriority()
		if shutDown {
			return
		}
		f.writing.Add(1)
		err := f.writeStatus(ctx, name)
		if failures := f.countWriteFailure(name, err); err != nil && ctx.Err() == nil {
			// After a conflict, the watch brings the newer Namespace and asks again sooner.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				f.Log.Warn("Cannot write the status; trying again", zap.String("namespace", name), zap.Int("attempt", failures), zap.Error(err))
			}
			f.writeStatusSoon(name, feed.Lane(lane), dispatch.Backoff(failures))
		}
		f.writing.Add(-1)
		f.statusQueue.Done(name)
	}
}

func (f *Fleet) countWriteFailure(name string, err error) int {
	f.mu.Lock()
	defer f.mu.Unlock()
	ns := f.namespaces[name]
	if ns == nil {
		return 0
	}
	if ns.writeFailures++; err == nil {
		ns.writeFailures = 0
	}
	return ns.writeFailures
}

// drainStatuses gives the last outcomes a moment to be stored. What is not, the next leader works out again.
func (f *Fleet) drainStatuses() {
	for deadline := time.Now().Add(drainTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if f.statusQueue.Len() == 0 && f.writing.Load() == 0 {
			return
		}
	}
}

func (f *Fleet) writeStatus(ctx context.Context, name string) error {
	f.mu.Lock()
	ns := f.namespaces[name]
	if ns == nil || ns.stored == nil {
		f.mu.Unlock()
		return nil
	}
	stored, wanted, gateMissed := ns.stored, ns.wanted(), ns.missedGate()
	f.mu.Unlock()

	patch := wanted.Patch(stored, time.Now())
	if patch == nil {
		return nil
	}
	data, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	err = f.namespaceMirror.Write(mirror.Key{Name: name}, func() (metav1.Object, error) {
		return kube.Timed(ctx, func(ctx context.Context) (*corev1.Namespace, error) {
			return f.Kube.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, data, metav1.PatchOptions{FieldManager: ownership.FieldManager}, "status")
		})
	})
	if err != nil {
		return err
	}
	f.announce(ns, stored, wanted, gateMissed)
	return nil
}

func (ns *namespace) wanted() status.Namespace {
	wanted := status.Namespace{Enabled: ns.enabled, Stamp: ns.stamp, Gate: ns.gate(), Restoring: ns.restoringUntil(time.Now())}
	for _, p := range ns.parts {
		state := p.state
		if state.Phase == "" {
			continue
		}
		if p.inProgress() && p.component.queueErr() != nil {
			state.Message = "Its work cannot be queued in NATS; the Component's status says why"
		}
		wanted.Parts = append(wanted.Parts, state)
	}
	slices.SortFunc(wanted.Parts, func(a, b marks.Part) int { return cmp.Compare(a.Component, b.Component) })
	return wanted
}

// announce tells of what a status write has changed.
func (f *Fleet) announce(ns *namespace, before *corev1.Namespace, wanted status.Namespace, gateMissed string) {
	events := status.Events(marks.Parts(before), wanted.Parts)
	if gateMissed != "" {
		events = append(events, status.Event{Type: corev1.EventTypeWarning, Reason: "GateMissed", Message: fmt.Sprintf(
			"The webhook did not see this namespace opt in, so its pods were not held for Component %s", gateMissed)})
	}
	// With a namespace in the reference, the Event goes where the tenant can read it.
	reference := &corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: before.Name, Name: before.Name, UID: before.UID}
	for _, event := range events {
		if before.DeletionTimestamp == nil {
			f.Events.Event(reference, event.Type, event.Reason, event.Message)
		}
	}

	phase := wanted.Phase(before)
	if string(phase) != before.Labels[v1alpha1.LabelPhase] {
		f.Log.Info("Namespace is "+string(cmp.Or(phase, "offboarded")), zap.String("namespace", before.Name))
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if phase == v1alpha1.PhaseActive && !ns.timed && !ns.optedIn.IsZero() {
		ns.timed = true
		metrics.OnboardingDuration.Observe(time.Since(ns.optedIn).Seconds())
	}
	for _, c := range f.ordered {
		if c.object.DeletionTimestamp != nil {
			c.edited.send() // this may have been its last part
		}
	}
}
