package leader

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

const (
	statusWriters = 16
	drainTimeout  = 2 * time.Second
	// maxTrail is how long a status may wait for its Component's other namespaces.
	maxTrail = 30 * time.Second
)

func newStatusQueue() priorityqueue.PriorityQueue[string] {
	return priorityqueue.New("", func(o *priorityqueue.Opts[string]) {
		o.RateLimiter = workqueue.NewTypedItemExponentialFailureRateLimiter[string](250*time.Millisecond, 30*time.Second)
	})
}

func (l *Leader) writeStatuses(ctx context.Context) {
	for {
		name, priority, shutDown := l.statusQueue.GetWithPriority()
		if shutDown {
			return
		}
		l.writing.Add(1)
		if err := l.writeStatus(ctx, name); err == nil {
			l.statusQueue.Forget(name)
		} else if ctx.Err() == nil {
			l.statusQueue.AddWithOpts(priorityqueue.AddOpts{Priority: &priority, RateLimited: true}, name)
			// After a conflict, the watch brings the newer Namespace and asks again sooner.
			if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
				l.Log.Warn("Cannot write the status; trying again", zap.String("namespace", name), zap.Int("attempt", l.statusQueue.NumRequeues(name)), zap.Error(err))
			}
		}
		l.writing.Add(-1)
		l.statusQueue.Done(name)
	}
}

func (l *Leader) writeStatus(ctx context.Context, name string) error {
	l.mu.Lock()
	patch := ask(l, core.StatusDue{Namespace: name})
	l.mu.Unlock()
	if patch == nil {
		return nil
	}
	// The status subresource can set labels, annotations and conditions at once.
	data, err := json.Marshal(map[string]map[string]any{
		"metadata": {"uid": patch.Stored.UID, "resourceVersion": patch.Stored.ResourceVersion, "labels": patch.Labels, "annotations": patch.Annotations},
		"status":   {"conditions": patch.Conditions},
	})
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	err = l.namespaceMirror.Write(mirror.Key{Name: name}, func() (metav1.Object, error) {
		return kube.Timed(ctx, "status", func(ctx context.Context) (*corev1.Namespace, error) {
			// Validation would have the API server parse the patch and its result once more.
			options := metav1.PatchOptions{FieldManager: ownership.FieldManager, FieldValidation: metav1.FieldValidationIgnore}
			return l.kube.CoreV1().Namespaces().Patch(ctx, name, types.MergePatchType, data, options, "status")
		})
	})
	if err == nil {
		l.send(core.StatusWritten{Patch: patch})
	}
	return err
}

// drainStatuses gives the last outcomes a moment to be stored. What is not, the next leader works out again.
func (l *Leader) drainStatuses() {
	for deadline := time.Now().Add(drainTimeout); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if l.statusQueue.Len() == 0 && l.writing.Load() == 0 {
			return
		}
	}
}
