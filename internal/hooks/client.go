package hooks

import (
	"crypto/tls"
	"crypto/x509"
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
			Proxy: http.ProxyFromEnvironment, DialContext: c.dialer.DialContext, TLSClientConfig: config, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	c.clients.Add(caBundle, client)
	return client
}
