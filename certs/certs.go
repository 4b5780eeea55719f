// Package certs supplies the webhook's serving certificate: one that cert-manager keeps in a folder, or a self-signed one.
package certs

import (
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// SelfSigned makes a certificate for a host name or address, and returns what clients must trust for it.
// Its key never leaves the process, so it needs no renewal.
func SelfSigned(host string) (pair tls.Certificate, caBundle []byte, err error) {
	options := cert.SelfSignedCertKeyOptions{Host: host, MaxAge: 10 * 365 * 24 * time.Hour}
	caBundle, key, err := cert.GenerateSelfSignedCertKeyWithOptions(options)
	if err == nil {
		pair, err = tls.X509KeyPair(caBundle, key)
	}
	if err != nil {
		return pair, nil, fmt.Errorf("make a certificate for %s: %w", host, err)
	}
	return pair, caBundle, nil
}

// Watch loads tls.crt and tls.key from dir. Once started, the watcher reloads them. A pair that is
// half written or broken leaves the last good one in use, and an error in controller-runtime's log.
func Watch(dir string) (*certwatcher.CertWatcher, error) {
	watcher, err := certwatcher.New(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return nil, fmt.Errorf("watch the certificate in %s: %w", dir, err)
	}
	return watcher, nil
}

// Authority returns what a client must trust for the pair in dir: ca.crt, or without one tls.crt.
func Authority(dir string) ([]byte, error) {
	authority, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if os.IsNotExist(err) {
		authority, err = os.ReadFile(filepath.Join(dir, "tls.crt"))
	}
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	return authority, nil
}
