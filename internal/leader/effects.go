package leader

import (
	"slices"
	"time"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/metrics"
)

// send gives the core an event, and carries out its effects.
func (l *Leader) send(event core.Event) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.handle(event)
}

// handle is send, for a caller who holds the mutex.
func (l *Leader) handle(event core.Event) {
	l.step(func() []core.Effect { return l.state.Handle(time.Now(), event) })
}

// ask is handle for a question. After a panic the answer is empty.
func ask[Answer any](l *Leader, question core.Question[Answer]) (answer Answer) {
	l.step(func() (effects []core.Effect) {
		answer, effects = core.Ask(l.state, time.Now(), question)
		return effects
	})
	return answer
}

func (l *Leader) step(decide func() []core.Effect) {
	defer func() {
		if value := recover(); value != nil { // the sweep makes up for what the event did not get done
			l.Log.Error("Handling an event panicked", zap.Any("panic", value), zap.Stack("stack"))
		}
	}()
	for _, effect := range decide() {
		l.carryOut(effect)
	}
}

func (l *Leader) carryOut(effect core.Effect) {
	switch e := effect.(type) {
	case core.Enqueue:
		// A first delivery that has yet to start will do the work, and saves a publish.
		if c := l.components[e.Key.Component]; c.external || !c.dispatcher.Wake(e.Key.Namespace) {
			c.outbox.add(e.Key.Namespace, e.Demand)
		}
	case core.ScheduleStatus:
		l.statusQueue.AddWithOpts(priorityqueue.AddOpts{Priority: new(int(e.Priority)), After: e.After}, e.Namespace)
	case core.TrailStatus:
		l.statusQueue.AddWithOpts(priorityqueue.AddOpts{After: maxTrail}, e.Key.Namespace)
		l.components[e.Key.Component].outbox.afterwards(func() { l.statusQueue.Add(e.Key.Namespace) })
	case core.ScheduleSync:
		if c := l.components[e.Component]; c != nil && e.Now {
			c.syncNow.send()
		} else if c != nil {
			c.syncSoon.send()
		}
	case core.Sift:
		l.components[e.Component].siftNow.send()
	case core.Search:
		l.searchNow.send()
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
		l.events.Event(&e.Object, e.Type, e.Reason, e.Message)
	case core.CountFailure:
		if metrics.Failures.WithLabelValues(e.Component, e.Reason).Inc(); e.Redelivered {
			metrics.Redeliveries.WithLabelValues(e.Component, e.Reason).Inc()
		}
	case core.CountOnboarding:
		metrics.OnboardingDuration.Observe(e.Took.Seconds())
	}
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
