package install

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/nsonboard/nsonboard/test/harness"
	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

// secretVolume is a folder that changes as the kubelet changes a mounted Secret.
type secretVolume struct {
	t         *testing.T
	dir, data string
	authority *harness.Authority
}

func newSecretVolume(t *testing.T) *secretVolume {
	t.Helper()
	authority, err := harness.NewAuthority()
	must(t, err)
	v := &secretVolume{t: t, dir: t.TempDir(), authority: authority}
	must(t, os.WriteFile(filepath.Join(v.dir, "ca.crt"), authority.PEM, 0o600))
	for _, name := range []string{"tls.crt", "tls.key"} {
		must(t, os.Symlink(filepath.Join("..data", name), filepath.Join(v.dir, name)))
	}
	return v
}

func (v *secretVolume) issue(name string) (certificate, key []byte) {
	certificate, key, err := v.authority.Issue(name)
	must(v.t, err)
	return certificate, key
}

func (v *secretVolume) swap(certificate, key []byte) {
	old, next := v.data, filepath.Join(v.dir, "..next")
	v.data = v.t.TempDir()
	must(v.t, errors.Join(
		os.WriteFile(filepath.Join(v.data, "tls.crt"), certificate, 0o600),
		os.WriteFile(filepath.Join(v.data, "tls.key"), key, 0o600),
		os.Symlink(v.data, next), os.Rename(next, filepath.Join(v.dir, "..data")), os.RemoveAll(old)))
}

// served shakes hands with the webhook server, which must never fail, and returns its certificate.
func (v *secretVolume) served(s *scenario.Scenario) *x509.Certificate {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(v.authority.PEM)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots}}
	conn, err := dialer.DialContext(s.Context(), "tcp", s.Server.WebhookAddress)
	s.Must(err)
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

func TestTheServerServesTheLastGoodCertificate(t *testing.T) {
	v := newSecretVolume(t)
	v.swap(v.issue("first"))
	s := scenario.Private(t, harness.StackOptions{
		EmbeddedNATS: true, NoProxy: true, Server: harness.ServerOptions{Args: []string{"--cert-dir=" + v.dir}},
	})
	early, _ := v.issue("early")
	_, otherKey := v.issue("other")

	for i, c := range []struct {
		damage func()
		logged string
	}{
		{func() { v.swap(early, otherKey) }, "private key does not match"},
		{func() { v.swap(nil, nil) }, "failed to find any PEM data"},
		{func() { s.Must(os.RemoveAll(v.data)) }, "open " + filepath.Join(v.dir, "tls.")},
	} {
		good := v.served(s)
		c.damage()
		s.WaitLog("certwatcher", c.logged)
		if now := v.served(s); !now.Equal(good) {
			t.Errorf("after %q it serves %s", c.logged, now.Subject)
		}

		renewed := fmt.Sprint("renewed-", i)
		v.swap(v.issue(renewed))
		s.Eventually("the renewed certificate", func() error {
			return scenario.Contains(v.served(s).Subject.CommonName, renewed)
		})
		expiry := float64(v.served(s).NotAfter.Unix())
		s.WaitMetric("nsonboard_certificate_expiry_timestamp_seconds", nil, expiry, expiry)
	}
}
