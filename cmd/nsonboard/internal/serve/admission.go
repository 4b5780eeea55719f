package serve

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nsonboard/nsonboard/certs"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/webhook"
)

// admission serves the webhooks and, with --webhook-url, registers them.
type admission struct {
	*process
	// There is a watcher with --cert-dir, and otherwise a self-signed certificate.
	watcher    *certwatcher.CertWatcher
	selfSigned *tls.Certificate
	caBundle   []byte
	// expiry is the served certificate's, in Unix time.
	expiry     atomic.Int64
	registered atomic.Bool
}

// newAdmission loads or makes the certificate, and gives the manager a webhook server that uses it.
func (p *process) newAdmission(options *manager.Options) (*admission, error) {
	a := &admission{process: p}
	if !p.servesWebhooks() {
		p.log.Warn("No webhooks are served, so Components are not validated and pods are not held " +
			"(see --webhook-url and --cert-dir)")
		return a, nil
	}
	host, port, err := splitAddress("webhook-listen", p.WebhookListen)
	if err != nil {
		return nil, err
	}
	load := a.watchCertificate
	if p.CertDir == "" {
		load = a.signCertificate
	}
	if err := load(); err != nil {
		return nil, err
	}
	ctrlmetrics.Registry.MustRegister(metrics.CertificateExpiry(func() float64 { return float64(a.expiry.Load()) }))
	server := ctrlwebhook.NewServer(ctrlwebhook.Options{
		Host: host, Port: port,
		TLSOpts: []func(*tls.Config){func(config *tls.Config) { config.GetCertificate = a.certificate }},
	})
	options.WebhookServer = &drainingServer{quiet: drainQuiet, limit: drainLimit, Server: server}
	return a, nil
}

func (a *admission) signCertificate() error {
	address, err := url.Parse(a.WebhookURL)
	if err != nil {
		return fmt.Errorf("--webhook-url: %w", err)
	}
	if a.selfSigned, a.caBundle, err = certs.SelfSigned(address.Hostname()); err != nil {
		return err
	}
	a.expiry.Store(a.selfSigned.Leaf.NotAfter.Unix())
	return nil
}

func (a *admission) watchCertificate() (err error) {
	if a.watcher, err = certs.Watch(a.CertDir); err != nil {
		return err
	}
	a.watcher.RegisterCallback(func(loaded tls.Certificate) {
		a.expiry.Store(loaded.Leaf.NotAfter.Unix())
		a.log.Info("Loaded a new certificate", zap.Time("expires", loaded.Leaf.NotAfter))
	})
	if a.WebhookURL != "" {
		a.caBundle, err = certs.Authority(a.CertDir)
	}
	return err
}

func (a *admission) certificate(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
	if a.watcher == nil {
		return a.selfSigned, nil
	}
	return a.watcher.GetCertificate(hello)
}

func (a *admission) options() webhook.Options {
	return webhook.Options{Selector: a.selector, FailClosed: a.WebhookFailurePolicy == "Fail", Queue: a.queue, Log: a.log}
}

func (a *admission) addTo(ctx context.Context, mgr manager.Manager) error {
	if !a.servesWebhooks() {
		return nil
	}
	knowsComponents, err := webhook.Serve(ctx, mgr, a.options())
	if err != nil {
		return err
	}
	if a.watcher != nil {
		if err := mgr.Add(a.watcher); err != nil {
			return fmt.Errorf("watch the certificate in %s: %w", a.CertDir, err)
		}
	}
	return errors.Join(
		mgr.Add(a),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
		mgr.AddReadyzCheck("components", knowsComponents),
		mgr.AddReadyzCheck("registration", func(*http.Request) error {
			if !a.registered.Load() {
				return errors.New("the API server does not call the webhooks yet")
			}
			return nil
		}))
}

// Start registers the webhooks. The manager calls it once they are served.
func (a *admission) Start(ctx context.Context) error {
	if a.WebhookURL != "" {
		objects, err := webhook.Registration(a.options(), strings.TrimRight(a.WebhookURL, "/"), a.caBundle)
		if err != nil {
			return err
		}
		if err := applyAll(ctx, a.client, objects); err != nil {
			return err
		}
		probe := func(ctx context.Context) error { return probeAdmission(ctx, a.client, a.selector) }
		if err := await(ctx, "the API server to call the webhooks", probe); err != nil {
			return fmt.Errorf("--webhook-url %s: %w", a.WebhookURL, err)
		}
	}
	a.log.Info("Serving admission", zap.String("address", a.WebhookListen))
	a.registered.Store(true)
	return nil
}

// NeedLeaderElection tells the manager that every replica serves admission.
func (a *admission) NeedLeaderElection() bool { return false }
