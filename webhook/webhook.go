// Package webhook is nsonboard's admission: it stamps namespaces, holds pods
// and validates Components. It serves the nsonboard program, and its options take internal types.
package webhook

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// The handlers' names. Each is also a path, and a metric's label.
const (
	namespacesName = "namespaces"
	earlyPodsName  = "early-pods"
	podsName       = "pods"
	componentsName = "components"
)

// Options sets up the handlers and their registration.
type Options struct {
	Selector nsmeta.Selector
	// FailClosed refuses a namespace's opt-in, and updates of one that has opted in, while the webhook is away.
	FailClosed bool
	Queue      *queue.Client
	Log        *zap.Logger
}

// Serve adds the handlers to the manager's webhook server. The check passes once they know the Components.
func Serve(ctx context.Context, mgr manager.Manager, o Options) (healthz.Checker, error) {
	kube, err := kubernetes.NewForConfig(mgr.GetConfig())
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	components, err := newCatalog(ctx, mgr)
	if err != nil {
		return nil, err
	}
	for name, handler := range map[string]admission.Handler{
		namespacesName: &namespaceStamper{Options: o, catalog: components, publisher: newPublisher(o), kube: kube},
		earlyPodsName:  admission.HandlerFunc(markEarly),
		podsName:       &podHolder{namespaces: kube.CoreV1().Namespaces(), catalog: components},
		componentsName: &componentValidator{Options: o, catalog: components, kube: kube},
	} {
		duration := metrics.AdmissionDuration.WithLabelValues(name)
		timed := func(ctx context.Context, request admission.Request) admission.Response {
			defer func(began time.Time) { duration.Observe(time.Since(began).Seconds()) }(time.Now())
			return handler.Handle(ctx, request)
		}
		mgr.GetWebhookServer().Register("/"+name, &admission.Webhook{Handler: admission.HandlerFunc(timed)})
	}
	return components.ready, nil
}

func isDryRun(request admission.Request) bool { return request.DryRun != nil && *request.DryRun }
