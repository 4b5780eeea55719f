package webhook

import (
	"context"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// publishWait is the most that NATS can delay an admission.
	publishWait = 100 * time.Millisecond
	// maxPublishing bounds the publishes that a frozen connection can hold.
	maxPublishing = 256
)

type publisher struct {
	Options
	slots    chan struct{}
	warnings *rate.Sometimes
}

func newPublisher(o Options) *publisher {
	return &publisher{Options: o, slots: make(chan struct{}, maxPublishing), warnings: &rate.Sometimes{Interval: 10 * time.Second}}
}

// publish sends one message for each Component. An external subscriber needs
// the UID, which a new namespace lacks here, so the leader publishes for those.
func (p *publisher) publish(ns *corev1.Namespace, action queue.Action, components []*render.Component) {
	var works []queue.Work
	for _, c := range components {
		if !c.Spec.External {
			works = append(works, queue.Work{
				Key: queue.Key{Component: c.Name, Namespace: ns.Name}, Action: action,
				Trigger: queue.TriggerAdmission, OnboardingID: ns.Annotations[v1alpha1.AnnotationOnboardingID],
			})
		}
	}
	// With generateName there is no name yet, and an invalid one is yet to be refused.
	if len(works) == 0 || len(validation.IsDNS1123Label(ns.Name)) > 0 {
		return
	}
	select {
	case p.slots <- struct{}{}:
	default:
		metrics.PublishFailures.Inc()
		return
	}

	ctx, cancel := context.WithTimeout(context.Background(), publishWait)
	go func() { // a write to a frozen connection blocks, whatever the context says
		defer func() { cancel(); <-p.slots }()
		if err := p.Queue.Publish(ctx, works...); err != nil {
			p.warnings.Do(func() {
				p.Log.Warn("Admitted a namespace without its message; the leader will publish it", zap.String("namespace", works[0].Namespace), zap.Error(err))
			})
		}
	}()
	<-ctx.Done()
}
