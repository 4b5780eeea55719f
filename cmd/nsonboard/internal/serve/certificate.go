package serve

import (
	"crypto/tls"
	"fmt"
	"net/url"

	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsonboard/nsonboard/certs"
	"github.com/nsonboard/nsonboard/internal/metrics"
)

// getCertificate is tls.Config's GetCertificate.
type getCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// certificate returns what the webhooks serve and, with --webhook-url, what the API server must trust for it.
func (p *process) certificate(mgr manager.Manager) (get getCertificate, caBundle []byte, err error) {
	if p.CertDir == "" {
		return p.selfSigned()
	}
	watcher, err := certs.Watch(p.CertDir)
	if err == nil && p.WebhookURL != "" {
		caBundle, err = certs.Authority(p.CertDir)
	}
	if err != nil {
		return nil, nil, err
	}
	watcher.RegisterCallback(func(loaded tls.Certificate) {
		metrics.CertificateExpiry.Set(float64(loaded.Leaf.NotAfter.Unix()))
		p.log.Info("Loaded a new certificate", zap.Time("expires", loaded.Leaf.NotAfter))
	})
	return watcher.GetCertificate, caBundle, mgr.Add(watcher)
}

func (p *process) selfSigned() (get getCertificate, caBundle []byte, err error) {
	address, err := url.Parse(p.WebhookURL)
	if err != nil {
		return nil, nil, fmt.Errorf("--webhook-url: %w", err)
	}
	pair, caBundle, err := certs.SelfSigned(address.Hostname())
	if err != nil {
		return nil, nil, err
	}
	metrics.CertificateExpiry.Set(float64(pair.Leaf.NotAfter.Unix()))
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, caBundle, nil
}
