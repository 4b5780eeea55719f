package certs_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/nsonboard/nsonboard/certs"
	"github.com/nsonboard/nsonboard/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// volume is a folder that changes as the kubelet changes a mounted Secret.
type volume struct {
	t         *testing.T
	dir       string
	authority *harness.Authority
}

func newVolume(t *testing.T) volume {
	t.Helper()
	authority, err := harness.NewAuthority()
	must(t, err)
	v := volume{t, t.TempDir(), authority}
	for _, name := range []string{"tls.crt", "tls.key"} {
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(v.dir, name)))
	}
	return v
}

func (v volume) issue(name string) (certificate, key []byte) {
	certificate, key, err := v.authority.Issue(name)
	must(v.t, err)
	return certificate, key
}

func (v volume) swap(certificate, key []byte) {
	data, next := v.t.TempDir(), filepath.Join(v.dir, "..next")
	must(v.t, errors.Join(
		os.WriteFile(filepath.Join(data, "tls.crt"), certificate, 0o600), os.WriteFile(filepath.Join(data, "tls.key"), key, 0o600),
		os.Symlink(data, next), os.Rename(next, filepath.Join(v.dir, "..data"))))
}

// serve runs the source behind a TLS listener. The function it returns shakes hands, and says whose certificate it got.
func serve(t *testing.T, source *certs.Source, caPEM []byte, host string) func() (string, error) {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", &tls.Config{GetCertificate: source.GetCertificate})
	must(t, err)
	var running sync.WaitGroup
	t.Cleanup(func() { listener.Close(); running.Wait() })
	running.Go(func() {
		if err := source.Start(t.Context()); err != nil {
			t.Error(err)
		}
	})
	running.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			// A write shakes hands first, and the client reports it if that fails.
			_, _ = conn.Write([]byte{0})
			conn.Close()
		}
	})
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(caPEM)
	dialer := tls.Dialer{NetDialer: &net.Dialer{}, Config: &tls.Config{RootCAs: roots, ServerName: host}}
	return func() (string, error) {
		conn, err := dialer.DialContext(t.Context(), "tcp", listener.Addr().String())
		if err != nil {
			return "", err
		}
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].Subject.CommonName, nil
	}
}

// shakeUntil shakes hands until done accepts the certificate's name. No handshake may fail.
func shakeUntil(t *testing.T, shake func() (string, error), done func(name string) bool) {
	t.Helper()
	must(t, harness.Poll(t.Context(), time.Minute, func(context.Context) error {
		name, err := shake()
		if err != nil {
			return harness.Permanent(err)
		}
		if !done(name) {
			return fmt.Errorf("it serves %s", name)
		}
		return nil
	}))
}

func TestRenewalsFailNoHandshake(t *testing.T) {
	t.Parallel()
	v := newVolume(t)
	v.swap(v.issue("first"))
	source, err := certs.Watch(v.dir, zap.NewNop())
	must(t, err)
	shake := serve(t, source, v.authority.PEM, "localhost")
	for _, next := range []string{"second", "third"} {
		v.swap(v.issue(next))
		shakeUntil(t, shake, func(name string) bool { return name == next })
	}
}

func TestBrokenPairLeavesTheLastGoodOne(t *testing.T) {
	t.Parallel()
	for name, damage := range map[string]func(volume){
		"a certificate ahead of its key": func(v volume) {
			certificate, _ := v.issue("early")
			_, key := v.issue("other")
			v.swap(certificate, key)
		},
		"empty files":   func(v volume) { v.swap(nil, nil) },
		"missing files": func(v volume) { must(v.t, os.Remove(filepath.Join(v.dir, "..data"))) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			v := newVolume(t)
			v.swap(v.issue("good"))
			core, warnings := observer.New(zap.WarnLevel)
			source, err := certs.Watch(v.dir, zap.New(core))
			must(t, err)
			shake := serve(t, source, v.authority.PEM, "localhost")

			damage(v)
			shakeUntil(t, shake, func(string) bool { return warnings.Len() > 0 })
			shakeUntil(t, shake, func(name string) bool { return name == "good" })
			v.swap(v.issue("mended"))
			shakeUntil(t, shake, func(name string) bool { return name == "mended" })
			if warnings.Len() != 1 {
				t.Errorf("want one warning, got %v", warnings.All())
			}
		})
	}
}

func TestFolderWithoutAPairIsNamed(t *testing.T) {
	dir := t.TempDir()
	if _, err := certs.Watch(dir, zap.NewNop()); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, "tls.crt")) {
		t.Errorf("got %v", err)
	}
}

func TestAuthorityIsTheCAOrElseTheCertificate(t *testing.T) {
	v := newVolume(t)
	certificate, key := v.issue("leaf")
	v.swap(certificate, key)
	for _, want := range [][]byte{certificate, v.authority.PEM} {
		got, err := certs.Authority(v.dir)
		if err != nil || string(got) != string(want) {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
		must(t, os.WriteFile(filepath.Join(v.dir, "ca.crt"), v.authority.PEM, 0o600))
	}
}

func TestSelfSignedIsTrustedForItsHostOnly(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1", "nsonboard.example.com"} {
		source, caPEM, err := certs.SelfSigned(host)
		must(t, err)
		_, err = serve(t, source, caPEM, host)()
		must(t, err)
		if _, err := serve(t, source, caPEM, "other.example.com")(); err == nil {
			t.Errorf("the certificate for %s passes for another host", host)
		}
	}
}
