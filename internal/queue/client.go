// Package queue is nsonboard's use of NATS: the streams, the durables and the messages.
package queue

import (
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/fence"
	"github.com/nsonboard/nsonboard/internal/metrics"
)

const requestTimeout = 5 * time.Second

var errDisconnected = errors.New("not connected to NATS")

// Config says how to reach NATS. Each file is optional.
type Config struct {
	// URL lists the servers, with commas.
	URL string
	// InProcess, if set, is an embedded server to use in place of URL.
	InProcess interface{ InProcessConn() (net.Conn, error) }
	// Name is how the connection shows in NATS's reports.
	Name string
	// InboxPrefix, if set, starts the subjects of replies in place of _INBOX.
	InboxPrefix string
	// CheckLease, if set, keeps the connection silent while it returns an error.
	CheckLease func() error

	CredsFile, NKeyFile, TokenFile string
	CAFile, CertFile, KeyFile      string

	// TLSHandshakeFirst is for servers with handshake_first.
	TLSHandshakeFirst bool
	// Domain, if set, is the JetStream domain that holds the streams.
	Domain string
	// Replicas is the number of copies of each stream.
	Replicas int
}

// Client is a connection that outlasts any outage.
type Client struct {
	conn     *nats.Conn
	js       jetstream.JetStream
	log      *zap.Logger
	replicas int

	mu sync.Mutex
	// connected is closed, and replaced, each time the connection comes up.
	connected chan struct{}
	lastError string
}

// Connect returns at once, even if NATS is away. It fails only on a bad Config.
func Connect(cfg Config, log *zap.Logger) (*Client, error) {
	c := &Client{log: log, replicas: max(cfg.Replicas, 1), connected: make(chan struct{})}
	options, err := cfg.credentials(log)
	if err != nil {
		return nil, err
	}
	options = append(options,
		nats.Name(cfg.Name),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500*time.Millisecond),
		nats.ReconnectBufSize(-1), // fail a publish now, rather than store it late
		nats.PingInterval(5*time.Second), nats.FlusherTimeout(requestTimeout),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(c.cameUp), nats.ReconnectHandler(c.cameUp),
		nats.DisconnectErrHandler(c.wentDown), nats.ReconnectErrHandler(c.wentDown),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { c.logNew("NATS reported an error", err) }))
	if cfg.InboxPrefix != "" {
		options = append(options, nats.CustomInboxPrefix(cfg.InboxPrefix))
	}
	if cfg.CheckLease != nil {
		options = append(options, nats.SetCustomDialer(fence.Dialer{Check: cfg.CheckLease, Timeout: nats.DefaultTimeout}))
	}
	if cfg.TLSHandshakeFirst {
		options = append(options, nats.TLSHandshakeFirst())
	}
	if cfg.InProcess != nil {
		options = append(options, nats.InProcessServer(cfg.InProcess))
	}
	if c.conn, err = nats.Connect(cfg.URL, options...); err != nil {
		return nil, fmt.Errorf("connect to NATS: %w", err)
	}
	if timeout := jetstream.WithPublishAsyncTimeout(requestTimeout); cfg.Domain == "" {
		c.js, err = jetstream.New(c.conn, timeout)
	} else {
		c.js, err = jetstream.NewWithDomain(c.conn, cfg.Domain, timeout)
	}
	if err != nil {
		c.conn.Close()
		return nil, fmt.Errorf("use JetStream: %w", err)
	}
	return c, nil
}

func (cfg Config) credentials(log *zap.Logger) ([]nats.Option, error) {
	var options []nats.Option
	for _, file := range []string{cfg.CredsFile, cfg.TokenFile} {
		if _, err := os.Stat(file); file != "" && err != nil {
			return nil, fmt.Errorf("read NATS credentials: %w", err)
		}
	}
	if cfg.CredsFile != "" {
		options = append(options, nats.UserCredentials(cfg.CredsFile))
	}
	if cfg.NKeyFile != "" {
		option, err := nats.NkeyOptionFromSeed(cfg.NKeyFile)
		if err != nil {
			return nil, fmt.Errorf("read NATS nkey %s: %w", cfg.NKeyFile, err)
		}
		options = append(options, option)
	}
	if cfg.TokenFile != "" {
		// Read at each connect, so that a rotated token needs no restart.
		options = append(options, nats.TokenHandler(func() string {
			token, err := os.ReadFile(cfg.TokenFile)
			if err != nil {
				log.Error("Cannot read the NATS token", zap.Error(err))
			}
			return strings.TrimSpace(strings.TrimPrefix(string(token), "\ufeff"))
		}))
	}
	if cfg.CAFile != "" {
		options = append(options, nats.RootCAs(cfg.CAFile))
	}
	if cfg.CertFile != "" || cfg.KeyFile != "" {
		if _, err := tls.LoadX509KeyPair(cfg.CertFile, cfg.KeyFile); err != nil {
			return nil, fmt.Errorf("read the NATS client certificate %q and key %q: %w", cfg.CertFile, cfg.KeyFile, err)
		}
		options = append(options, nats.ClientCert(cfg.CertFile, cfg.KeyFile))
	}
	return options, nil
}

func (c *Client) cameUp(conn *nats.Conn) {
	metrics.NATSConnected.Set(1)
	c.log.Info("Connected to NATS", zap.String("version", conn.ConnectedServerVersion()))
	c.mu.Lock()
	defer c.mu.Unlock()
	close(c.connected)
	c.connected, c.lastError = make(chan struct{}), ""
}

func (c *Client) wentDown(_ *nats.Conn, err error) {
	metrics.NATSConnected.Set(0)
	if err != nil {
		c.logNew("No connection to NATS; trying again", err)
	}
}

// logNew logs an error unless it is the last one again.
func (c *Client) logNew(message string, err error) {
	c.mu.Lock()
	repeated := c.lastError == err.Error()
	c.lastError = err.Error()
	c.mu.Unlock()
	if !repeated {
		c.log.Warn(message, zap.Error(err))
	}
}

// nextConnect returns a channel that closes when the connection next comes up.
func (c *Client) nextConnect() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.connected
}

func (c *Client) up() error {
	if !c.conn.IsConnected() {
		return errDisconnected
	}
	return nil
}

// Close sends what is buffered, and ends the connection.
func (c *Client) Close() { c.conn.Close() }
