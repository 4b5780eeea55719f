package leader

import (
	"cmp"
	"context"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/metrics"
)

// eventTimeout is short, since the run waits.
const eventTimeout = 3 * time.Second

// report logs what has become of an object, unless it is made at onboarding. It writes the Event itself, since the recorder would drop most of those of a large adoption.
func (c *component) report(ctx context.Context, r apply.Report, change *core.Change) {
	if r.Reason == apply.Created && change == nil {
		return
	}
	object, message := r.Object, r.Message(c.name)
	log := c.log.With(zap.String("namespace", r.Namespace), zap.String("kind", object.Kind), zap.String("name", object.Name))
	told := []zap.Field{zap.String("detail", message), zap.Strings("fields", r.Fields), zap.Strings("managers", r.Managers)}
	if change != nil && r.Reason != apply.Repaired {
		told = append(told, zap.String("trigger", string(change.Trigger)), zap.Stringer("cause", change))
	}
	if log.Info(r.Reason, told...); r.Reason == apply.Created || r.Reason == apply.Changed {
		return
	}
	eventType := corev1.EventTypeNormal
	if r.Reason == apply.Repaired {
		metrics.Repairs.WithLabelValues(c.name).Inc()
		eventType = corev1.EventTypeWarning
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), eventTimeout)
	defer cancel()
	c.writeEvent(ctx, log, core.Notify{Object: object, Type: eventType, Reason: r.Reason, Message: cause.Message(message)})
}

// tellUnfinished leaves the Events of the changes that were under way at a stop. The recorder would not outlast it.
func (l *Leader) tellUnfinished(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	l.mu.Lock()
	events := ask(l, core.Stopping{})
	l.mu.Unlock()
	for _, event := range events {
		l.writeEvent(ctx, l.Log.With(zap.String("name", event.Object.Name)), event)
	}
}

func (l *Leader) writeEvent(ctx context.Context, log *zap.Logger, e core.Notify) {
	now := metav1.Now()
	if _, err := l.kube.CoreV1().Events(cmp.Or(e.Object.Namespace, metav1.NamespaceDefault)).Create(ctx, &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{GenerateName: "nsonboard-"}, InvolvedObject: e.Object, Type: e.Type, Reason: e.Reason, Message: e.Message,
		Source: corev1.EventSource{Component: "nsonboard"}, FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{}); err != nil {
		log.Warn("Cannot write the Event "+e.Reason, zap.Error(err))
	}
}
