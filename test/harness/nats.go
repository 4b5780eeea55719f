package harness

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATSOptions adjust a nats-server. The zero value is one open server with JetStream.
type NATSOptions struct {
	// Config is added to the server's configuration file, and JetStream to its jetstream block.
	Config, JetStream string
}

// NATS is a nats-server process.
type NATS struct {
	Process

	// Name is the server's name in its cluster.
	Name       string
	URL        string
	MonitorURL string
	dir        string
}

// StartNATS starts a server that keeps its files in a new folder under dir.
func StartNATS(ctx context.Context, dir string, options NATSOptions) (*NATS, error) {
	dir, err := os.MkdirTemp(dir, "nats-")
	if err != nil {
		return nil, err
	}
	var listen, monitor string
	if err := ReserveAddresses(ctx, &listen, &monitor); err != nil {
		return nil, err
	}
	config := fmt.Sprintf("server_name: %q\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n",
		filepath.Base(dir), listen, monitor, filepath.Join(dir, "store"), options.JetStream, options.Config)
	if err := os.WriteFile(filepath.Join(dir, "nats.conf"), []byte(config), 0o600); err != nil {
		return nil, err
	}
	n := &NATS{Name: filepath.Base(dir), URL: "nats://" + listen, MonitorURL: "http://" + monitor, dir: dir}
	// The full health check would wait for a cluster's other members.
	n.Ready = answers(http.DefaultClient, n.MonitorURL+"/healthz?js-enabled-only=true")
	if err := n.startTool(ctx, dir, "nats-server", []string{"--config", "nats.conf"}); err != nil {
		return nil, err
	}
	return n, nil
}

// Wipe kills the server and deletes all it stored. Start brings it back empty.
func (n *NATS) Wipe() error {
	n.Kill()
	return os.RemoveAll(filepath.Join(n.dir, "store"))
}

// ConnectNATS returns a client that outlasts any outage. Close it with Conn().Close().
func ConnectNATS(url string, options ...nats.Option) (jetstream.JetStream, error) {
	options = append([]nats.Option{nats.MaxReconnects(-1), nats.ReconnectWait(50 * time.Millisecond)}, options...)
	conn, err := nats.Connect(url, options...)
	if err != nil {
		return nil, fmt.Errorf("connect to %s: %w", url, err)
	}
	return jetstream.New(conn)
}

// Subjects lists a stream's stored subjects that match the filter.
func Subjects(ctx context.Context, js jetstream.JetStream, stream, filter string) ([]string, error) {
	handle, err := js.Stream(ctx, stream)
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", stream, err)
	}
	info, err := handle.Info(ctx, jetstream.WithSubjectFilter(filter))
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", stream, err)
	}
	return slices.Sorted(maps.Keys(info.State.Subjects)), nil
}

// NATSEnv points the NATS CLI at a server, and away from the developer's saved contexts.
func NATSEnv(url string) []string {
	return []string{"NATS_URL=" + url, "XDG_CONFIG_HOME=" + Path("bin", "nats-config")}
}

// NATSCLI runs the NATS CLI against a server.
func NATSCLI(ctx context.Context, url string, args ...string) (Result, error) {
	return runTool(ctx, "nats", NATSEnv(url), args)
}

// NATSCluster is several servers that form one JetStream cluster.
type NATSCluster []*NATS

// StartNATSCluster returns once the members have elected a leader.
func StartNATSCluster(ctx context.Context, dir string, size int, options NATSOptions) (cluster NATSCluster, err error) {
	routes := make([]string, size)
	for i := range routes {
		if err := ReserveAddresses(ctx, &routes[i]); err != nil {
			return nil, err
		}
	}
	defer func() {
		if err != nil {
			cluster.Kill()
		}
	}()
	for _, route := range routes {
		own := options
		own.Config += fmt.Sprintf("\ncluster {name: harness, listen: %q, routes: [\"nats://%s\"]}", route, strings.Join(routes, `", "nats://`))
		member, err := StartNATS(ctx, dir, own)
		if err != nil {
			return cluster, err
		}
		cluster = append(cluster, member)
	}
	for _, member := range cluster {
		if err := Poll(ctx, startTimeout, answers(http.DefaultClient, member.MonitorURL+"/healthz")); err != nil {
			return cluster, fmt.Errorf("form a NATS cluster: %w", err)
		}
	}
	return cluster, nil
}

// URL names every member, as --nats-url takes them.
func (c NATSCluster) URL() string {
	urls := make([]string, len(c))
	for i, member := range c {
		urls[i] = member.URL
	}
	return strings.Join(urls, ",")
}

// Kill ends every member.
func (c NATSCluster) Kill() {
	for _, member := range c {
		member.Kill()
	}
}
