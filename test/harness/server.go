package harness

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ServerOptions adjust `nsonboard serve`. The zero value runs it as the administrator, with
// embedded NATS, and has it install its CRD and webhooks.
type ServerOptions struct {
	// As is whom it reaches the API server as: any User, or a Proxy's.
	As *User
	// NATSURL names an external server.
	NATSURL string
	// Selector holds the labels that opt a namespace in, in place of the usual one.
	Selector labels.Set
	// NoInstall leaves out --install. NoWebhook leaves out --webhook-url.
	NoInstall, NoWebhook bool
	// Binary replaces the one built from the checkout.
	Binary string
	// Args follow the harness's own flags, and so override them.
	Args []string
}

// Server is an `nsonboard serve` process. It keeps its addresses and its data across restarts.
type Server struct {
	Process

	// NATSURL is that of the external server, or the embedded one.
	NATSURL string
	// DataDir is the embedded NATS server's store.
	DataDir string
	// Each address is a HOST:PORT.
	WebhookAddress, HealthAddress, MetricsAddress string
	// OptIn holds the labels that make this server onboard a namespace.
	OptIn labels.Set
}

// NewServer prepares a server. Its Start returns once /readyz passes and, if it installs
// webhooks, the API server calls them.
func (c *ControlPlane) NewServer(ctx context.Context, options ServerOptions) (*Server, error) {
	dir, err := os.MkdirTemp(c.Dir, "serve-")
	if err != nil {
		return nil, err
	}
	if options.Binary == "" {
		if options.Binary, err = Binary(); err != nil {
			return nil, err
		}
	}
	s := &Server{NATSURL: options.NATSURL, DataDir: filepath.Join(dir, "data"), OptIn: labels.Set{EnabledLabel: "true"}}
	var natsAddress string
	if err := ReserveAddresses(ctx, &s.WebhookAddress, &s.HealthAddress, &s.MetricsAddress, &natsAddress); err != nil {
		return nil, err
	}
	user := cmp.Or(options.As, c.Admin)
	args := []string{
		"serve", "--kubeconfig=" + user.Kubeconfig, "--log-format=json",
		"--webhook-listen=" + s.WebhookAddress, "--health-listen=" + s.HealthAddress, "--metrics-listen=" + s.MetricsAddress,
	}
	if s.NATSURL == "" {
		s.NATSURL = "nats://" + natsAddress
		args = append(args, "--nats-listen="+natsAddress, "--data-dir="+s.DataDir)
	} else {
		args = append(args, "--nats-url="+s.NATSURL)
	}
	if options.Selector != nil {
		s.OptIn = options.Selector
		args = append(args, "--selector="+options.Selector.String())
	}
	s.Ready = s.Readyz
	if !options.NoInstall {
		args = append(args, "--install")
	}
	if !options.NoInstall && !options.NoWebhook {
		args = append(args, "--webhook-url=https://"+s.WebhookAddress)
		s.Ready = func(ctx context.Context) error {
			if err := s.Readyz(ctx); err != nil {
				return err
			}
			return s.admits(ctx, c.Admin)
		}
	}
	s.Command = Command{Path: options.Binary, Args: append(args, options.Args...), Env: append(user.Env(), "GORACE=halt_on_error=1")}
	s.LogFile = filepath.Join(dir, "nsonboard.log")
	return s, nil
}

// Readyz asks /readyz once.
func (s *Server) Readyz(ctx context.Context) error {
	_, err := Fetch(ctx, "http://"+s.HealthAddress+"/readyz")
	return err
}

// admits tries both webhooks with dry runs, since the API server takes a moment to load a registration.
func (s *Server) admits(ctx context.Context, admin *User) error {
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "harness-probe", Labels: maps.Clone(s.OptIn)}}
	if err := admin.Create(ctx, namespace, client.DryRunAll); err != nil {
		return err
	}
	if namespace.Annotations[RequestedByAnnotation] == "" {
		return errors.New("the webhook did not stamp a namespace")
	}
	component, err := NewComponent("harness-probe", `resources: [manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${(}'}}]`)
	if err != nil {
		return err
	}
	if err := admin.Create(ctx, component, client.DryRunAll); err == nil || !strings.Contains(err.Error(), "denied the request") {
		return errors.Join(errors.New("the webhook did not refuse a broken Component"), err)
	}
	return nil
}

// LogEntry is one line of the server's log.
type LogEntry struct {
	Level     string `json:"level"`
	Message   string `json:"msg"`
	Namespace string `json:"namespace"`
	Component string `json:"component"`
	Attempt   int    `json:"attempt"`
	// Line is the whole entry as it was written.
	Line string `json:"-"`
}

func (e LogEntry) String() string { return e.Line }

// Logs parses what every run has logged. A line that is not such JSON is an error.
func (s *Server) Logs() ([]LogEntry, error) {
	var entries []LogEntry
	for line := range strings.Lines(s.Output()) {
		if !strings.HasSuffix(line, "\n") {
			break // still being written
		}
		entry := LogEntry{Line: line}
		if err := json.Unmarshal([]byte(line), &entry); err != nil {
			return nil, fmt.Errorf("log line %q: %w", line, err)
		}
		entries = append(entries, entry)
	}
	return entries, nil
}
