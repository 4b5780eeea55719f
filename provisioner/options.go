package provisioner

import (
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.uber.org/zap"
)

const (
	defaultTimeout        = 30 * time.Second
	defaultResyncInterval = 5 * time.Minute
)

// Options sets up a Provisioner. Only NATS.URL is required.
type Options struct {
	NATS NATSOptions
	// Logger gets each failure once. Nil logs nothing.
	Logger *zap.Logger
	// Metrics, if set, gets nsonboard_messages_terminated_total and nsonboard_nats_connected.
	Metrics prometheus.Registerer
}

// NATSOptions says how to reach the NATS servers that nsonboard uses.
type NATSOptions struct {
	// URL lists the servers, with commas.
	URL string
	// CredsFile, NKeyFile and TokenFile name files with credentials, an nkey seed or a token.
	CredsFile, NKeyFile, TokenFile string
	// CAFile holds the authority of the servers' certificates. CertFile and KeyFile hold a client certificate.
	CAFile, CertFile, KeyFile string
	// InboxPrefix starts the subjects of replies, so that permissions can keep
	// one program from reading another's. The default is _INBOX.
	InboxPrefix string
	// TLSHandshakeFirst starts TLS before NATS says anything, for servers with handshake_first.
	TLSHandshakeFirst bool
	// Domain is the JetStream domain that holds nsonboard's streams. The default is that of the servers in URL.
	Domain string
}

// RemovalStrategy says what a subscription does when a namespace leaves. Under
// each, the Resolver drops the namespace and what was attached to it is removed.
type RemovalStrategy int

const (
	// DispatchRemove also calls the Subscriber's Remove, and the namespace stays Removing until that succeeds.
	DispatchRemove RemovalStrategy = iota
	// TrackOnly only forgets the namespace.
	TrackOnly
)

// SubscribeOptions adjusts one subscription. The zero value suits most.
type SubscribeOptions struct {
	// Removal defaults to DispatchRemove.
	Removal RemovalStrategy
	// Timeout is the deadline of one call. The default is 30 seconds.
	Timeout time.Duration
	// ResyncInterval is about how often Resync is called for a namespace that is Active. The default is 5 minutes.
	ResyncInterval time.Duration
}

func (o SubscribeOptions) check() error {
	switch {
	case o.Removal != DispatchRemove && o.Removal != TrackOnly:
		return fmt.Errorf("the removal strategy %d is neither DispatchRemove nor TrackOnly", o.Removal)
	case o.Timeout < 0 || o.ResyncInterval < 0:
		return errors.New("neither Timeout nor ResyncInterval may be negative")
	default:
		return nil
	}
}
