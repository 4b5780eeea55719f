// Package serve wires up the nsonboard server.
package serve

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus/collectors"
	"go.uber.org/zap"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrlmetrics "sigs.k8s.io/controller-runtime/pkg/metrics"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/leader"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
)

const shutdownTimeout = 20 * time.Second

// process holds what the parts of a running server share.
type process struct {
	Options
	log      *zap.Logger
	selector nsmeta.Selector
	// config is the webhook's, and leaderConfig that of the election and the provisioner.
	config, leaderConfig *rest.Config
	// client reads from the API server, not from a cache.
	client client.Client
	queue  *queue.Client
	lease  leaseClock
}

// Run serves until ctx ends, and then shuts down in order: the work first, and NATS last.
func Run(ctx context.Context, o Options) (err error) {
	if err := o.check(); err != nil {
		return err
	}
	tuneCollector(ctx)
	p := &process{Options: o}
	if p.log, err = newLogger(o.LogLevel, o.LogFormat); err != nil {
		return err
	}
	if p.selector, err = nsmeta.NewSelector(o.Selector, o.Namespace); err != nil {
		return fmt.Errorf("--selector: %w", err)
	}
	if p.selector, err = p.selector.Excluding(o.Exclude); err != nil {
		return fmt.Errorf("--exclude: %w", err)
	}
	if err := p.connect(); err != nil {
		return err
	}
	p.log.Info("Starting", zap.String("version", o.Version), zap.String("apiServer", p.config.Host))

	o.NATS.Name, o.NATS.CheckLease = "nsonboard", p.lease.check
	if o.NATS.URL == "" {
		embedded, stop, startErr := startNATS(o.NATSListen, o.DataDir, p.log)
		if startErr != nil {
			return startErr
		}
		defer func() { err = errors.Join(err, stop()) }()
		o.NATS.InProcess = embedded
	}
	if p.queue, err = queue.Connect(o.NATS, p.log); err != nil {
		return err
	}
	defer p.queue.Close()

	if err := p.run(ctx); err != nil && (ctx.Err() == nil || !errors.Is(err, context.Canceled)) {
		return err
	}
	p.log.Info("Stopped")
	return nil
}

func (p *process) connect() (err error) {
	files, overrides := clientcmd.NewDefaultClientConfigLoadingRules(), &clientcmd.ConfigOverrides{}
	files.ExplicitPath, overrides.CurrentContext = p.Kubeconfig, p.Context
	p.config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(files, overrides).ClientConfig()
	if err != nil {
		return fmt.Errorf("read the kubeconfig (see --kubeconfig): %w", err)
	}
	// The provisioner has a throttle of its own. The lease and the webhook are outside it, and so never wait behind it.
	p.config.QPS, p.config.UserAgent = -1, "nsonboard/"+p.Version
	if p.leaderConfig, err = p.lease.fence(p.config); err != nil {
		return err
	}
	p.client, err = cluster.NewClient(p.config)
	return err
}

func (p *process) run(ctx context.Context) error {
	if err := p.prepareCluster(ctx); err != nil {
		return err
	}
	options := manager.Options{
		Scheme:         p.client.Scheme(),
		MapperProvider: func(*rest.Config, *http.Client) (meta.RESTMapper, error) { return p.client.RESTMapper(), nil },
		Metrics:        metricsserver.Options{BindAddress: p.MetricsListen}, HealthProbeBindAddress: p.HealthListen, PprofBindAddress: p.PprofListen,
		LeaderElection: p.LeaderElect, LeaderElectionID: cluster.LeaseName, LeaderElectionNamespace: p.Namespace,
		LeaderElectionConfig: p.lease.observe(p.leaderConfig), LeaseDuration: new(leaseDuration),
		GracefulShutdownTimeout: new(shutdownTimeout),
	}
	ctrlmetrics.Registry.MustRegister(metrics.All()...)
	ctrlmetrics.Registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	mgr, err := manager.New(p.config, options)
	if err != nil {
		return fmt.Errorf("set up (see --health-listen): %w", err)
	}
	// The manager stops its probe server last, and would say ready until then.
	running := func(*http.Request) error { return ctx.Err() }
	if err := errors.Join(mgr.AddHealthzCheck("alive", healthz.Ping), mgr.AddReadyzCheck("running", running),
		p.addAdmission(ctx, mgr), p.addLeader(mgr)); err != nil {
		return err
	}
	if err := p.lease.whileTrusted(ctx, mgr.Start); err != nil {
		return err
	}
	if err := p.releaseLease(ctx); err != nil {
		p.log.Warn("Cannot release the lease, so the next leader waits for it to run out", zap.Error(err))
	}
	return nil
}

func (p *process) prepareCluster(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, installTimeout)
	defer cancel()
	if p.Install {
		return p.install(ctx)
	}
	return p.checkCRD(ctx)
}

func (p *process) addLeader(mgr manager.Manager) error {
	provisioner, err := leader.New(leader.Config{
		REST: p.leaderConfig, Mapper: p.client.RESTMapper(), Queue: p.queue, Log: p.log, Selector: p.selector, Version: p.Version,
		Namespace: p.Namespace, SweepInterval: p.SweepInterval, CheckInterval: p.CheckInterval, CheckLease: p.lease.check,
		Config: core.Config{AdmissionFailsClosed: p.servesWebhooks() && p.WebhookFailurePolicy == "Fail", EmbeddedNATS: p.NATS.URL == ""},
	})
	if err != nil {
		return err
	}
	// Among several replicas, one is ready when it can serve admission, whether it leads or not.
	started := func(*http.Request) error {
		select {
		case <-provisioner.Started():
		default:
			if !p.LeaderElect {
				return errors.New("the cluster is not read yet")
			}
		}
		return nil
	}
	return errors.Join(mgr.Add(provisioner), mgr.AddReadyzCheck("provisioner", started))
}
