// Package fence makes connections that fall silent once their process may no longer speak.
package fence

import (
	"context"
	"net"
	"time"
)

// Dialer makes connections that ask Check before each write. That is the last moment to ask: a process can
// stall between beginning a request and sending it, and the request would then land after its successor's.
type Dialer struct {
	Check   func() error
	Timeout time.Duration
}

// DialContext is as net.Dialer's.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := (&net.Dialer{Timeout: d.Timeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &fenced{conn, d.Check}, nil // a pointer, since nats.go compares connections
}

// Dial is as net.Dialer's.
func (d Dialer) Dial(network, address string) (net.Conn, error) {
	return d.DialContext(context.Background(), network, address)
}

type fenced struct {
	net.Conn
	check func() error
}

func (c *fenced) Write(data []byte) (int, error) {
	if err := c.check(); err != nil {
		return 0, err
	}
	return c.Conn.Write(data)
}
