// Platform is a small serverless platform that follows nsonboard's namespaces: an
// executor, a build manager and a router. docs/library.md says how to run it.
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nsonboard/nsonboard/provisioner"
)

var (
	roles    = flag.String("run", "executor,buildermgr,router", "the subscribers to run, with commas")
	suffix   = flag.String("component-suffix", "", "added to each subscriber's name to give its Component's")
	natsURL  = flag.String("nats-url", cmp.Or(os.Getenv("NATS_URL"), "nats://127.0.0.1:4222"), "the NATS servers that nsonboard uses")
	listen   = flag.String("listen", "127.0.0.1:8090", "address of /routes, /namespaces, /readyz and /metrics")
	resync   = flag.Duration("resync-interval", time.Minute, "how often to check each namespace")
	idleTime = flag.Duration("idle-time", 2*time.Minute, "how long a function's pod may be idle")
)

// platform is what the subscribers share.
type platform struct {
	manager     manager.Manager
	provisioner *provisioner.Provisioner
	// client has no cache, which would need cluster-wide watches.
	client client.WithWatch
	log    *zap.Logger
}

func main() {
	flag.Parse()
	if err := run(signals.SetupSignalHandler()); err != nil {
		fmt.Fprintln(os.Stderr, "platform:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context) error {
	p, err := newPlatform()
	if err != nil {
		return err
	}
	setUps := map[string]func(*platform) error{"executor": addExecutor, "buildermgr": addBuildManager, "router": addRouter}
	for role := range strings.SplitSeq(*roles, ",") {
		setUp := setUps[strings.TrimSpace(role)]
		if setUp == nil {
			return fmt.Errorf("--run: %q is none of executor, buildermgr and router", role)
		}
		if err := setUp(p); err != nil {
			return err
		}
	}
	err = errors.Join(
		p.manager.Add(p.provisioner),
		p.serveJSON("/namespaces", func() any { return p.provisioner.Resolver().Snapshot() }),
		p.manager.AddMetricsServerExtraHandler("/readyz", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := p.provisioner.Ready(r); err != nil {
				http.Error(w, err.Error(), http.StatusServiceUnavailable)
			}
		})))
	if err != nil {
		return err
	}
	return p.manager.Start(ctx)
}

func newPlatform() (p *platform, err error) {
	p = &platform{}
	if p.log, err = zap.NewProduction(); err != nil {
		return nil, err
	}
	ctrllog.SetLogger(zapr.NewLogger(p.log))
	cluster, err := config.GetConfig()
	if err != nil {
		return nil, err
	}
	if p.client, err = client.NewWithWatch(cluster, client.Options{}); err != nil {
		return nil, err
	}
	if p.manager, err = manager.New(cluster, manager.Options{Metrics: metricsserver.Options{BindAddress: *listen}}); err != nil {
		return nil, err
	}
	p.provisioner, err = provisioner.New(cluster, provisioner.Options{
		NATS: provisioner.NATSOptions{URL: *natsURL}, Logger: p.log, Metrics: metrics.Registry,
	})
	return p, err
}

func (p *platform) subscribe(role string, subscriber provisioner.Subscriber, removal provisioner.RemovalStrategy) error {
	return p.provisioner.Subscribe(role+*suffix, subscriber, provisioner.SubscribeOptions{Removal: removal, ResyncInterval: *resync})
}

func (p *platform) serveJSON(path string, value func() any) error {
	return p.manager.AddMetricsServerExtraHandler(path, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(value()); err != nil {
			p.log.Warn("Cannot answer a request", zap.String("path", path), zap.Error(err))
		}
	}))
}
