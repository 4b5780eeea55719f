// Package certs supplies the webhook's serving certificate: one that
// cert-manager keeps in a folder, or a self-signed one.
package certs

import (
	"bytes"
	"context"
	"crypto/tls"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
)

// pollInterval is how often the folder is read. Polling also follows the kubelet's swaps of a symbolic link.
const pollInterval = time.Second

// Source serves the current key pair.
type Source struct {
	current atomic.Pointer[tls.Certificate]
	dir     string
	log     *zap.Logger
}

// Watch loads tls.crt and tls.key from dir. Start reloads them, and warns log once of a broken pair.
// That rules out controller-runtime's certwatcher, which writes only to its global logger.
func Watch(dir string, log *zap.Logger) (*Source, error) {
	s := &Source{dir: dir, log: log}
	_, err := s.load()
	return s, err
}

func (s *Source) load() (changed bool, err error) {
	pair, err := tls.LoadX509KeyPair(filepath.Join(s.dir, "tls.crt"), filepath.Join(s.dir, "tls.key"))
	if err != nil {
		return false, fmt.Errorf("load the certificate in %s: %w", s.dir, err)
	}
	old := s.current.Swap(&pair)
	return old == nil || !bytes.Equal(old.Certificate[0], pair.Certificate[0]), nil
}

// Start reloads the pair until ctx ends. A pair that is half written or broken leaves the last good one in use.
func (s *Source) Start(ctx context.Context) error {
	ticker := time.NewTicker(pollInterval)
	defer ticker.Stop()
	for failing := false; s.dir != ""; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		changed, err := s.load()
		if err != nil && !failing {
			s.log.Warn("Keeping the last good certificate", zap.Error(err))
		}
		if failing = err != nil; changed {
			s.log.Info("Loaded a new certificate", zap.Time("expires", s.NotAfter()))
		}
	}
	return nil
}

// NeedLeaderElection tells controller-runtime that every replica reloads.
func (s *Source) NeedLeaderElection() bool { return false }

// GetCertificate is for tls.Config.
func (s *Source) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	return s.current.Load(), nil
}

// NotAfter returns when the current certificate expires.
func (s *Source) NotAfter() time.Time { return s.current.Load().Leaf.NotAfter }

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
