package harness

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// controllers are the ones that onboarding depends on. The rest would only cost CPU.
var controllers = []string{"namespace", "garbagecollector", "serviceaccount", "clusterrole-aggregation", "resourcequota", "pvc-protection", "pv-protection"}

// ControlPlaneOptions adjust a ControlPlane. The zero value suits most tests.
type ControlPlaneOptions struct {
	// Fsync makes etcd wait for the disk, as in production.
	Fsync bool
	// APIServerArgs and ControllerManagerArgs follow the harness's own. A further
	// --controllers adds to the list.
	APIServerArgs, ControllerManagerArgs []string
}

// ControlPlane is etcd, kube-apiserver with RBAC, and kube-controller-manager. It has no nodes.
type ControlPlane struct {
	// Dir holds the data and the logs until Close.
	Dir string
	// Admin is the user "admin", in system:masters.
	Admin *User
	// Each process can be killed and started again; the data stays.
	Etcd, APIServer, ControllerManager Process
	// EtcdURL is where etcd takes clients, with no authentication.
	EtcdURL string

	authority *Authority
	address   string
}

// StartControlPlane returns once namespaces get a default ServiceAccount and the built-in roles are complete.
func StartControlPlane(ctx context.Context, options ControlPlaneOptions) (*ControlPlane, error) {
	dir, err := os.MkdirTemp("", "nsonboard-")
	if err != nil {
		return nil, err
	}
	c := &ControlPlane{Dir: dir}
	if err := c.start(ctx, options); err != nil {
		return nil, errors.Join(fmt.Errorf("start the control plane: %w", err), c.Close())
	}
	return c, nil
}

// Close ends the processes and removes Dir.
func (c *ControlPlane) Close() error {
	c.ControllerManager.Kill()
	c.APIServer.Kill()
	c.Etcd.Kill()
	return os.RemoveAll(c.Dir)
}

func (c *ControlPlane) start(ctx context.Context, options ControlPlaneOptions) (err error) {
	var etcd, peer string
	if err := ReserveAddresses(ctx, &etcd, &peer, &c.address); err != nil {
		return err
	}
	if err := c.writeCertificates(); err != nil {
		return err
	}
	if c.Admin, err = c.User("admin", "system:masters"); err != nil {
		return err
	}
	admin, err := rest.HTTPClientFor(c.Admin.Config)
	if err != nil {
		return err
	}
	host, port, err := net.SplitHostPort(c.address)
	if err != nil {
		return err
	}

	c.EtcdURL = "http://" + etcd
	c.Etcd.Ready = answers(http.DefaultClient, c.EtcdURL+"/health")
	if err := c.Etcd.startTool(ctx, c.Dir, "etcd", []string{
		"--data-dir=etcd", "--log-level=warn", "--quota-backend-bytes=8000000000",
		"--listen-client-urls=" + c.EtcdURL, "--advertise-client-urls=" + c.EtcdURL,
		"--listen-peer-urls=http://" + peer, "--initial-advertise-peer-urls=http://" + peer,
		"--initial-cluster=default=http://" + peer,
		"--heartbeat-interval=20", "--election-timeout=100",
		fmt.Sprint("--unsafe-no-fsync=", !options.Fsync),
	}); err != nil {
		return err
	}

	c.APIServer.Ready = answers(admin, c.Admin.Config.Host+"/readyz")
	if err := c.APIServer.startTool(ctx, c.Dir, "kube-apiserver", slices.Concat([]string{
		"--etcd-servers=" + c.EtcdURL,
		"--bind-address=" + host, "--secure-port=" + port,
		"--advertise-address=" + host, "--endpoint-reconciler-type=none",
		"--tls-cert-file=apiserver.crt", "--tls-private-key-file=apiserver.key", "--client-ca-file=ca.crt",
		"--authorization-mode=RBAC",
		"--service-account-issuer=https://" + c.address,
		"--service-account-key-file=apiserver.key", "--service-account-signing-key-file=apiserver.key",
		"--service-cluster-ip-range=10.96.0.0/16",
		"--shutdown-watch-termination-grace-period=1s",
	}, options.APIServerArgs)); err != nil {
		return err
	}

	c.ControllerManager.Ready = c.controllersWork
	return c.ControllerManager.startTool(ctx, c.Dir, "kube-controller-manager", slices.Concat([]string{
		"--kubeconfig=" + c.Admin.Kubeconfig, "--controllers=" + strings.Join(controllers, ","),
		"--secure-port=0", "--leader-elect=false", "--kube-api-qps=1000", "--kube-api-burst=2000",
	}, options.ControllerManagerArgs))
}

func (c *ControlPlane) writeCertificates() (err error) {
	if c.authority, err = NewAuthority(); err != nil {
		return err
	}
	certPEM, keyPEM, err := c.authority.Issue("kube-apiserver")
	if err != nil {
		return err
	}
	for name, content := range map[string][]byte{"ca.crt": c.authority.PEM, "apiserver.crt": certPEM, "apiserver.key": keyPEM} {
		if err := os.WriteFile(filepath.Join(c.Dir, name), content, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *ControlPlane) controllersWork(ctx context.Context) error {
	var view rbacv1.ClusterRole
	if err := c.Admin.Get(ctx, client.ObjectKey{Name: "view"}, &view); err != nil {
		return err
	}
	if len(view.Rules) == 0 {
		return errors.New("the ClusterRole view is not aggregated yet")
	}
	return c.Admin.Get(ctx, client.ObjectKey{Namespace: "default", Name: "default"}, &corev1.ServiceAccount{})
}

// startTool runs an installed tool in dir, with its log there too.
func (p *Process) startTool(ctx context.Context, dir, name string, args []string) error {
	path, err := Tool(name)
	if err != nil {
		return err
	}
	p.Command = Command{Path: path, Args: args, Dir: dir}
	p.LogFile = filepath.Join(dir, name+".log")
	return p.Start(ctx)
}
