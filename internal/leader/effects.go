package leader

import (
	"fmt"
	"slices"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/metrics"
)

// send gives the core an event, carries out the effects that wait for no server, and returns the rest: the answers.
func (l *Leader) send(event core.Event) []core.Effect {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.handle(event)
}

// handle is send, for a caller who holds the mutex.
func (l *Leader) handle(event core.Event) []core.Effect {
	defer func() {
		if value := recover(); value != nil { // the sweep makes up for what the event did not get done
			l.Log.Error("Handling an event panicked", zap.String("event", fmt.Sprintf("%T", event)), zap.Any("panic", value), zap.Stack("stack"))
		}
	}()
	return slices.DeleteFunc(l.state.Handle(time.Now(), event), l.carryOut)
}

func (l *Leader) carryOut(effect core.Effect) (done bool) {
	switch e := effect.(type) {
	case core.Enqueue:
		// A first delivery that has yet to start will do the work, and saves a publish.
		if c := l.components[e.Key.Component]; c.external || !c.dispatcher.Wake(e.Key.Namespace) {
			c.outbox.add(e.Key.Namespace, e.Demand)
		}
	case core.ScheduleStatus:
		l.statusQueue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(e.Priority)), After: e.After}, e.Namespace)
	case core.ScheduleSync:
		if c := l.components[e.Component]; c != nil && e.Now {
			c.syncNow.send()
		} else if c != nil {
			c.syncSoon.send()
		}
	case core.Timer:
		time.AfterFunc(e.After, func() { l.send(e.Event) })
	case core.Reconfigure:
		l.reconfigure(e)
	case core.Forget:
		if c := l.components[e.Key.Component]; c != nil {
			c.worker.Inventory.Forget(e.Key.Namespace)
		}
	case core.Log:
		l.log(e)
	case core.Notify:
		l.Events.Event(&e.Object, e.Type, e.Reason, e.Message)
	case core.CountFailure:
		if metrics.Failures.WithLabelValues(e.Component, e.Reason).Inc(); e.Redelivered {
			metrics.Redeliveries.WithLabelValues(e.Component, e.Reason).Inc()
		}
	case core.CountOnboarding:
		metrics.OnboardingDuration.Observe(e.Took.Seconds())
	default:
		return false
	}
	return true
}

func (l *Leader) log(line core.Log) {
	fields := slices.DeleteFunc([]zap.Field{
		zap.String("component", line.Key.Component), zap.String("namespace", line.Key.Namespace), zap.String("replica", line.Replica),
		zap.String("reason", line.Reason), zap.String("error", line.Error),
	}, func(field zap.Field) bool { return field.String == "" })
	if line.Attempt > 0 {
		fields = append(fields, zap.Int("attempt", line.Attempt))
	}
	if line.Warning {
		l.Log.Warn(line.Message, fields...)
	} else {
		l.Log.Info(line.Message, fields...)
	}
}
