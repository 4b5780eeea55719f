package hooks

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"time"
)

func (c *Caller) client(caBundle string) *http.Client {
	cached, _ := c.clients.Get(caBundle)
	if client, ok := cached.(*http.Client); ok {
		return client
	}
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if caBundle != "" {
		config.RootCAs = x509.NewCertPool()
		config.RootCAs.AppendCertsFromPEM([]byte(caBundle))
	}
	client := &http.Client{
		Transport: &http.Transport{
			Proxy: http.ProxyFromEnvironment, DialContext: c.dial, TLSClientConfig: config, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.clients.Add(caBundle, client)
	return client
}

func (c *Caller) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return fencedConn{conn, c.fence}, nil
}

// fencedConn asks at the last moment. A call has no precondition, so one that a stalled leader
// had begun would land after its successor's, and could undo an offboarding.
type fencedConn struct {
	net.Conn
	fence func() error
}

func (c fencedConn) Write(data []byte) (int, error) {
	if err := c.fence(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
