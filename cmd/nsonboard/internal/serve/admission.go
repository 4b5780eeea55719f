package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/webhook"
)

func (p *process) webhookOptions() webhook.Options {
	failClosed := p.WebhookFailurePolicy == "Fail"
	return webhook.Options{Selector: p.selector, FailClosed: failClosed, Queue: p.queue, Log: p.log}
}

// addAdmission has the manager serve the webhooks and, with --webhook-url, register them.
func (p *process) addAdmission(ctx context.Context, mgr manager.Manager) error {
	if !p.servesWebhooks() {
		p.log.Warn("No webhooks are served, so Components are not validated and pods are not held " +
			"(see --webhook-url and --cert-dir)")
		return nil
	}
	host, port, err := splitAddress("webhook-listen", p.WebhookListen)
	if err != nil {
		return err
	}
	certificate, caBundle, err := p.certificate(mgr)
	if err != nil {
		return err
	}
	ctrlmetrics.Registry.MustRegister(metrics.CertificateExpiry)
	server := &drainingServer{quiet: drainQuiet, limit: drainLimit, Server: ctrlwebhook.NewServer(ctrlwebhook.Options{
		Host: host, Port: port,
		TLSOpts: []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = certificate }},
	})}
	if err := webhook.Serve(ctx, mgr, server, p.webhookOptions()); err != nil {
		return err
	}
	r := &registration{process: p, caBundle: caBundle}
	return errors.Join(
		mgr.Add(server), mgr.AddReadyzCheck("webhook", server.StartedChecker()),
		mgr.Add(r), mgr.AddReadyzCheck("registration", r.ready))
}

// registration tells the API server of the webhooks, if there is a --webhook-url.
type registration struct {
	*process
	caBundle []byte
	done     atomic.Bool
}

// Start registers the webhooks. The manager calls it once they are served.
func (r *registration) Start(ctx context.Context) error {
	if r.WebhookURL != "" {
		objects, err := webhook.Registration(r.webhookOptions(), strings.TrimRight(r.WebhookURL, "/"), r.caBundle)
		if err != nil {
			return err
		}
		if err := r.apply(ctx, objects...); err != nil {
			return err
		}
		if err := await(ctx, "the API server to call the webhooks", r.probeAdmission); err != nil {
			return fmt.Errorf("--webhook-url %s: %w", r.WebhookURL, err)
		}
	}
	r.log.Info("Serving admission", zap.String("address", r.WebhookListen))
	r.done.Store(true)
	return nil
}

// NeedLeaderElection tells the manager that every replica serves admission.
func (*registration) NeedLeaderElection() bool { return false }

func (r *registration) ready(*http.Request) error {
	if !r.done.Load() {
		return errors.New("the API server does not call the webhooks yet")
	}
	return nil
}
