//go:build e2e

package e2e

import (
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/nsonboard/nsonboard/test/harness/scenario"
)

var mutatingWebhooks = scenario.Ref{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration", Name: home}

// renewal renews the serving certificate, then the CA, then the serving certificate under the
// new CA. With failurePolicy Fail, a handshake that failed would fail its request.
func renewal(c cluster) {
	c.helm("upgrade", home, *chart, "--reuse-values", "--set", "webhook.failurePolicy=Fail")
	pod := c.servers(1)[0]
	c.Must(c.HasField(mutatingWebhooks, ".webhooks[*].failurePolicy", "Fail Fail Fail Ignore"))
	served := func() {
		end := c.renew("nsonboard", "nsonboard-tls")
		c.await("the pod to serve the new certificate", func() error {
			if got := int64(c.metric(pod, "nsonboard_certificate_expiry_timestamp_seconds")); got != end.Unix() {
				return fmt.Errorf("its certificate ends at %s, and the new one at %s", time.Unix(got, 0), end)
			}
			return nil
		})
	}
	c.whileCreating("renewal", func() {
		served()
		c.renew("nsonboard-ca", "nsonboard-ca")
		served()
		// A new bundle makes the API server drop its connections and shake hands again.
		c.await("the new CA to be injected", func() error {
			bundle := c.decodedField(mutatingWebhooks, ".webhooks[0].clientConfig.caBundle")
			return scenario.Contains(bundle, c.decodedField(scenario.Secret(home, "nsonboard-ca"), `.data.tls\.crt`))
		})
		c.servers(1)
	})
	c.Must(c.HasField(scenario.Ref{APIVersion: "v1", Kind: "Pod", Namespace: home, Name: pod}, ".status.containerStatuses[0].restartCount", "0"))
}

// renew does what `cmctl renew` does, and returns when the new certificate ends.
func (c cluster) renew(certificate, secret string) time.Time {
	c.T.Helper()
	ref := scenario.Ref{APIVersion: "cert-manager.io/v1", Kind: "Certificate", Namespace: home, Name: certificate}
	c.WaitField(ref, ".status.conditions[*].type", "Ready")
	old := c.certificateIn(secret)
	c.Kubectl("patch", "certificate", certificate, "-n", home, "--subresource", "status", "--type", "json", "--patch",
		`[{"op": "add", "path": "/status/conditions/-", "value": {"type": "Issuing", "status": "True", "reason": "ManuallyTriggered"}}]`)
	c.await("cert-manager to renew "+certificate, func() error {
		if c.certificateIn(secret).Equal(old) {
			return fmt.Errorf("the Secret %s holds the old certificate", secret)
		}
		return nil
	})
	return c.certificateIn(secret).NotAfter
}

func (c cluster) certificateIn(secret string) *x509.Certificate {
	c.T.Helper()
	block, _ := pem.Decode([]byte(c.decodedField(scenario.Secret(home, secret), `.data.tls\.crt`)))
	if block == nil {
		c.T.Fatalf("the Secret %s holds no certificate", secret)
	}
	certificate, err := x509.ParseCertificate(block.Bytes)
	c.Must(err)
	return certificate
}

func (c cluster) decodedField(ref scenario.Ref, path string) string {
	c.T.Helper()
	text, err := base64.StdEncoding.DecodeString(c.Field(ref, path))
	c.Must(err)
	return string(text)
}
