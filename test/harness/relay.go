package harness

import (
	"context"
	"io"
	"net"
	"sync"
	"sync/atomic"
)

// Relay stands in for a Service: it passes each TCP connection to the next backend that takes it.
type Relay struct {
	// Address is the HOST:PORT that it listens on.
	Address string

	listener net.Listener
	received byteCount

	mu       sync.Mutex
	backends []string
	turn     int
	open     map[net.Conn]bool
	blocked  bool
	silent   bool
	stopped  int
}

// StartRelay starts a relay on loopback, with no backends yet.
func StartRelay(ctx context.Context) (*Relay, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	r := &Relay{Address: listener.Addr().String(), listener: listener, open: map[net.Conn]bool{}}
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return // closed
			}
			go r.serve(ctx, conn)
		}
	}()
	return r, nil
}

// Add gives the relay another backend.
func (r *Relay) Add(address string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.backends = append(r.backends, address)
}

// Block breaks the open connections. Until lift is called it also breaks new ones or, if silent, leaves them unanswered.
func (r *Relay) Block(silent bool) (lift func()) {
	r.set(true, silent)
	return func() { r.set(false, false) }
}

// Stopped counts the new connections that met a Block.
func (r *Relay) Stopped() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.stopped
}

// Received counts the bytes that clients have sent to the backends.
func (r *Relay) Received() int64 { return r.received.Load() }

// Close ends every connection and stops listening.
func (r *Relay) Close() error {
	r.set(true, false)
	return r.listener.Close()
}

func (r *Relay) set(blocked, silent bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.blocked, r.silent = blocked, silent
	for conn := range r.open {
		conn.Close()
	}
}

func (r *Relay) serve(ctx context.Context, conn net.Conn) {
	r.mu.Lock()
	r.open[conn] = true
	r.turn++
	backends, turn, blocked, silent := r.backends, r.turn, r.blocked, r.silent
	if blocked {
		r.stopped++
	}
	r.mu.Unlock()
	defer func() {
		conn.Close()
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.open, conn)
	}()

	if silent {
		_, _ = io.Copy(io.Discard, conn) // until either side closes it
	}
	for i := 0; i < len(backends) && !blocked; i++ {
		if backend, err := new(net.Dialer).DialContext(ctx, "tcp", backends[(turn+i)%len(backends)]); err == nil {
			go pass(backend, io.TeeReader(conn, &r.received))
			pass(conn, backend)
			return
		}
	}
}

type byteCount struct{ atomic.Int64 }

func (c *byteCount) Write(data []byte) (int, error) {
	c.Add(int64(len(data)))
	return len(data), nil
}

func pass(to net.Conn, from io.Reader) {
	defer to.Close()
	_, _ = io.Copy(to, from) // Both ends learn of an error by the close.
}
