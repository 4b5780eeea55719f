package serve

import (
	"crypto/tls"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.uber.org/zap"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsonboard/nsonboard/internal/metrics"
)

// getCertificate is tls.Config's GetCertificate.
type getCertificate func(*tls.ClientHelloInfo) (*tls.Certificate, error)

// certificate returns what the webhooks serve and, with --webhook-url, what the API server must trust for it.
func (p *process) certificate(mgr manager.Manager) (get getCertificate, caBundle []byte, err error) {
	if p.CertDir == "" {
		address, err := url.Parse(p.WebhookURL)
		if err != nil {
			return nil, nil, fmt.Errorf("--webhook-url: %w", err)
		}
		return selfSigned(address.Hostname())
	}
	watcher, err := p.watchCertificate()
	if err != nil {
		return nil, nil, err
	}
	if p.WebhookURL != "" {
		if caBundle, err = readAuthority(p.CertDir); err != nil {
			return nil, nil, err
		}
	}
	return watcher.GetCertificate, caBundle, mgr.Add(watcher)
}

// selfSigned makes a certificate for a host name or address. Its key never leaves the process, so it needs no renewal.
func selfSigned(host string) (get getCertificate, caBundle []byte, err error) {
	options := cert.SelfSignedCertKeyOptions{Host: host, MaxAge: 10 * 365 * 24 * time.Hour}
	chain, key, err := cert.GenerateSelfSignedCertKeyWithOptions(options)
	if err != nil {
		return nil, nil, fmt.Errorf("make a certificate for %s: %w", host, err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return nil, nil, fmt.Errorf("read the certificate for %s: %w", host, err)
	}
	metrics.CertificateExpiry.Set(float64(pair.Leaf.NotAfter.Unix()))
	return func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &pair, nil }, chain, nil
}

// watchCertificate loads the pair in --cert-dir. Once started, the watcher reloads it. A pair that is
// half written or broken leaves the last good one in use, and an error in controller-runtime's log.
func (p *process) watchCertificate() (*certwatcher.CertWatcher, error) {
	watcher, err := certwatcher.New(filepath.Join(p.CertDir, "tls.crt"), filepath.Join(p.CertDir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("watch the certificate in %s: %w", p.CertDir, err)
	}
	watcher.RegisterCallback(func(loaded tls.Certificate) {
		metrics.CertificateExpiry.Set(float64(loaded.Leaf.NotAfter.Unix()))
		p.log.Info("Loaded a new certificate", zap.Time("expires", loaded.Leaf.NotAfter))
	})
	return watcher, nil
}

// readAuthority returns what a client must trust for the pair in dir: ca.crt, or without one tls.crt.
func readAuthority(dir string) ([]byte, error) {
	authority, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if os.IsNotExist(err) {
		authority, err = os.ReadFile(filepath.Join(dir, "tls.crt"))
	}
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	return authority, nil
}
