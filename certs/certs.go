// Package certs supplies the webhook's serving certificate: one that
// cert-manager keeps in a folder, or a self-signed one.
package certs

import (
	"fmt"
	"os"
	"path/filepath"

	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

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
	authority, err := os.ReadFile(filepath.Clean(filepath.Join(dir, "ca.crt")))
	if os.IsNotExist(err) {
		authority, err = os.ReadFile(filepath.Clean(filepath.Join(dir, "tls.crt")))
	}
	if err != nil {
		return nil, fmt.Errorf("read the certificate authority: %w", err)
	}
	return authority, nil
}
