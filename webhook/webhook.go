// Package webhook is nsonboard's admission: it stamps namespaces, holds pods
// and validates Components. It serves the nsonboard program, and its options take internal types.
package webhook

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// Options sets up the handlers and their registration.
type Options struct {
	Selector nsmeta.Selector
	// FailClosed refuses a namespace's opt-in, and updates of one that has opted in, while the webhook is away.
	FailClosed bool
	Queue      *queue.Client
	Log        *zap.Logger
}

// Serve adds the handlers to a server, and to the manager a check that passes once they know the Components.
func Serve(ctx context.Context, mgr manager.Manager, server ctrlwebhook.Server, o Options) error {
	kube, err := kubernetes.NewForConfig(mgr.GetConfig())
	if err != nil {
		return fmt.Errorf("make a Kubernetes client: %w", err)
	}
	components, err := newCatalog(ctx, mgr)
	if err != nil {
		return err
	}
	// Each name is a path, and a metric's label.
	for name, handler := range map[string]admission.Handler{
		"namespaces": &namespaceStamper{Options: o, catalog: components, publisher: newPublisher(o), kube: kube},
		"early-pods": admission.HandlerFunc(markEarly),
		"pods":       &podHolder{namespaces: kube.CoreV1().Namespaces(), catalog: components},
		"components": &componentValidator{Options: o, catalog: components, kube: kube},
	} {
		duration := metrics.AdmissionDuration.WithLabelValues(name)
		timed := func(ctx context.Context, request admission.Request) admission.Response {
			defer func(began time.Time) { duration.Observe(time.Since(began).Seconds()) }(time.Now())
			return handler.Handle(ctx, request)
		}
		server.Register("/"+name, &admission.Webhook{Handler: admission.HandlerFunc(timed)})
	}
	return mgr.AddReadyzCheck("components", components.ready)
}
