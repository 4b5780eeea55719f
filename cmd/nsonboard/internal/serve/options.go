package serve

import (
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/queue"
)

// Options holds the flags of `nsonboard serve`.
type Options struct {
	Version                      string
	Kubeconfig, Context          string
	Namespace, Selector          string
	Exclude                      []string
	Install, LeaderElect         bool
	SweepInterval, CheckInterval time.Duration

	WebhookURL, WebhookListen, WebhookFailurePolicy, CertDir string
	HealthListen, MetricsListen, PprofListen                 string

	NATS                queue.Config
	NATSListen, DataDir string

	LogLevel, LogFormat string
}

func (o Options) servesWebhooks() bool { return o.WebhookURL != "" || o.CertDir != "" }

func (o Options) check() error {
	var errs []error
	refuse := func(when bool, format string, args ...any) {
		if when {
			errs = append(errs, fmt.Errorf(format, args...))
		}
	}
	refuse(len(validation.IsDNS1123Label(o.Namespace)) > 0, "--namespace: %q is no namespace name", o.Namespace)
	refuse(o.SweepInterval <= 0, "--sweep-interval must be more than 0")
	refuse(o.CheckInterval <= 0, "--check-interval must be more than 0")
	refuse(o.WebhookFailurePolicy != "Ignore" && o.WebhookFailurePolicy != "Fail", "--webhook-failure-policy: %q is neither Ignore nor Fail", o.WebhookFailurePolicy)
	refuse(o.WebhookURL != "" && !o.Install, "--webhook-url is the address that --install registers, so give --install too")
	if o.WebhookURL != "" {
		address, err := url.Parse(o.WebhookURL)
		refuse(err != nil || address.Scheme != "https" || address.Hostname() == "" || strings.Trim(address.Path, "/") != "",
			"--webhook-url: %q is not of the form https://HOST:PORT", o.WebhookURL)
	}
	n := o.NATS
	refuse(n.Replicas < 1 || n.Replicas > 5, "--nats-replicas must be from 1 to 5")
	refuse(n.URL == "" && (n.Replicas > 1 || n.TLSHandshakeFirst || n.Domain+n.CredsFile+n.NKeyFile+n.TokenFile+n.CAFile+n.CertFile+n.KeyFile != ""),
		"--nats-replicas, --nats-domain and the NATS credentials and TLS flags are for external NATS, so give --nats-url too")
	return errors.Join(errs...)
}

// splitAddress reads a flag of the form HOST:PORT.
func splitAddress(flag, address string) (host string, port int, err error) {
	host, portText, err := net.SplitHostPort(address)
	if err == nil {
		port, err = strconv.Atoi(portText)
	}
	if err != nil || port < 1 || port > 65535 {
		return "", 0, fmt.Errorf("--%s: %q is not of the form HOST:PORT", flag, address)
	}
	return host, port, nil
}
