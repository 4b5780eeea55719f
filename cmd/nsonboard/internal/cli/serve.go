package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/nsonboard/nsonboard/charts"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/serve"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

func newServeCommand() *cobra.Command {
	o := serve.Options{Version: charts.Version()}
	cmd := &cobra.Command{
		Use: "serve", Short: "Run the webhooks and the provisioner", Args: cobra.NoArgs,
		Example: `  # Against a control plane on this machine, with an embedded NATS server
  nsonboard serve --install --webhook-url https://127.0.0.1:9443

  # Without webhooks: the namespace watch does it all, and nothing validates Components
  nsonboard serve --install --nats-url nats://127.0.0.1:4222`,
		RunE: func(cmd *cobra.Command, _ []string) error { return serve.Run(cmd.Context(), o) },
	}
	f := cmd.Flags()
	f.SortFlags = false
	f.StringVar(&o.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: KUBECONFIG, then ~/.kube/config, then the pod's account)")
	f.StringVar(&o.Context, "context", "", "kubeconfig context")
	f.StringVar(&o.Namespace, "namespace", "nsonboard", "namespace of the lease, the records and the hooks' keys")
	f.StringVar(&o.Selector, "selector", "", "label selector of the namespaces to onboard, in place of nsonboard.dev/enabled=true")
	f.StringSliceVar(&o.Exclude, "exclude", []string{nsmeta.DefaultExclude}, "globs of the namespaces never to onboard, with commas, besides kube-system and --namespace")
	f.BoolVar(&o.Install, "install", false, "apply the CRD and the admission policies, create --namespace and, with --webhook-url, register the webhooks")
	f.BoolVar(&o.LeaderElect, "leader-elect", false, "provision only while holding the lease, so that several replicas can run")
	f.DurationVar(&o.SweepInterval, "sweep-interval", 30*time.Second, "how often to republish parts whose message was lost")
	f.DurationVar(&o.CheckInterval, "check-interval", 10*time.Minute, "how often to list everything afresh, for what a watch has missed")

	f.StringVar(&o.WebhookURL, "webhook-url", "", "https://HOST:PORT at which the API server reaches the webhooks, for --install")
	f.StringVar(&o.WebhookListen, "webhook-listen", "127.0.0.1:9443", "address of the webhooks")
	f.StringVar(&o.WebhookFailurePolicy, "webhook-failure-policy", "Ignore", "Ignore or Fail: how the namespace webhook is registered")
	f.StringVar(&o.CertDir, "cert-dir", "", "folder with the webhooks' tls.crt and tls.key, reloaded on change (default: self-signed)")
	f.StringVar(&o.HealthListen, "health-listen", "127.0.0.1:8081", "address of /healthz and /readyz")
	f.StringVar(&o.MetricsListen, "metrics-listen", "127.0.0.1:8080", "address of /metrics")
	f.StringVar(&o.PprofListen, "pprof-listen", "", "address of Go's profiles (default: none)")

	f.StringVar(&o.NATS.URL, "nats-url", "", "NATS servers, with commas (default: an embedded server)")
	f.StringVar(&o.NATSListen, "nats-listen", "127.0.0.1:4222", "address of the embedded server, which has no authentication")
	f.StringVar(&o.DataDir, "data-dir", "", "store of the embedded server (default: a temporary folder; losing it loses nothing)")
	f.IntVar(&o.NATS.Replicas, "nats-replicas", 1, "copies of each stream, from 1 to 5")
	f.StringVar(&o.NATS.Domain, "nats-domain", "", "JetStream domain that holds the streams (default: that of the servers)")
	f.StringVar(&o.NATS.CredsFile, "nats-creds", "", "NATS credentials file")
	f.StringVar(&o.NATS.NKeyFile, "nats-nkey", "", "file with a NATS nkey seed")
	f.StringVar(&o.NATS.TokenFile, "nats-token-file", "", "file with a NATS token")
	f.StringVar(&o.NATS.CAFile, "nats-tls-ca", "", "file with the authority of the NATS servers' certificates")
	f.StringVar(&o.NATS.CertFile, "nats-tls-cert", "", "file with a client certificate for NATS")
	f.StringVar(&o.NATS.KeyFile, "nats-tls-key", "", "file with that certificate's key")
	f.BoolVar(&o.NATS.TLSHandshakeFirst, "nats-tls-handshake-first", false, "start TLS before NATS says anything, for servers with handshake_first")

	f.StringVar(&o.LogLevel, "log-level", "info", "debug, info, warn or error")
	f.StringVar(&o.LogFormat, "log-format", "auto", "json, console, or auto: console on a terminal")
	return cmd
}
