package certs

import (
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestFolderWithoutAPairIsNamed(t *testing.T) {
	dir := t.TempDir()
	if _, err := Watch(dir); err == nil || !strings.Contains(err.Error(), filepath.Join(dir, "tls.crt")) {
		t.Errorf("got %v", err)
	}
}

func TestAuthorityIsTheCAOrElseTheCertificate(t *testing.T) {
	dir := t.TempDir()
	for _, want := range []string{"tls.crt", "ca.crt"} {
		must(t, os.WriteFile(filepath.Join(dir, want), []byte(want), 0o600))
		if got, err := Authority(dir); err != nil || string(got) != want {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
}

func TestSelfSignedIsTrustedForItsHostOnly(t *testing.T) {
	for _, host := range []string{"127.0.0.1", "::1", "nsonboard.example.com"} {
		certificate, caPEM, err := SelfSigned(host)
		must(t, err)
		roots := x509.NewCertPool()
		roots.AppendCertsFromPEM(caPEM)
		_, err = certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host})
		must(t, err)
		if _, err := certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: "other.example.com"}); err == nil {
			t.Errorf("the certificate for %s passes for another host", host)
		}
	}
}
