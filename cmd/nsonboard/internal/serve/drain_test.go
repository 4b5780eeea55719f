package serve

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net/http"
	"testing"
	"time"

	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/nsonboard/nsonboard/certs"
	"github.com/nsonboard/nsonboard/test/harness"
)

func TestStoppingServerEndsConnectionsWithAnAnswer(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	var address string
	must(harness.ReserveAddresses(t.Context(), &address))
	host, port, err := splitAddress("webhook-listen", address)
	must(err)
	certificate, authority, err := certs.SelfSigned(host)
	must(err)
	server := &drainingServer{quiet: time.Hour, limit: 5 * time.Second, Server: ctrlwebhook.NewServer(ctrlwebhook.Options{
		Host: host, Port: port, TLSOpts: []func(*tls.Config){func(config *tls.Config) {
			config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &certificate, nil }
		}},
	})}
	server.Register("/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	stopped := make(chan error, 1)
	go func() { stopped <- server.Start(ctx) }()

	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	client := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	post := func() (closes bool, err error) {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, "https://"+address, nil)
		must(err)
		response, err := client.Do(request)
		if err != nil {
			return false, err
		}
		return response.Close, response.Body.Close()
	}
	must(harness.Poll(t.Context(), time.Minute, func(context.Context) error {
		closes, err := post()
		if closes {
			return harness.Permanent(errors.New("a running server ends its connections"))
		}
		return err
	}))

	stop()
	for closes := false; !closes; {
		closes, err = post()
		must(err)
	}
	must(<-stopped)
}
