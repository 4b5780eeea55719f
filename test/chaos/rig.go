package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

// rig is all that one seed runs on. Only the control plane outlasts it.
type rig struct {
	plan    plan
	plane   *harness.ControlPlane
	checker *check.Checker
	// dir takes the logs.
	dir string

	proxy    *harness.Proxy
	service  *harness.Relay
	hook     *hook
	nats     harness.NATSCluster
	replicas []*replica
	js       jetstream.JetStream
}

// startControlPlane turns off APIs that the workload does not use: each costs time at every start and every namespace's deletion.
func startControlPlane(ctx context.Context) (*harness.ControlPlane, error) {
	unused := []string{
		"autoscaling/v1", "autoscaling/v2", "batch/v1", "policy/v1", "certificates.k8s.io/v1",
		"apps/v1/daemonsets", "apps/v1/deployments", "apps/v1/replicasets", "apps/v1/statefulsets",
		"networking.k8s.io/v1/ingresses", "networking.k8s.io/v1/networkpolicies", "storage.k8s.io/v1/csistoragecapacities",
	}
	return harness.StartControlPlane(ctx, harness.ControlPlaneOptions{
		APIServerArgs: []string{"--runtime-config=" + strings.Join(unused, "=false,") + "=false"},
	})
}

func (r *rig) start(ctx context.Context, binary string) (err error) {
	r.hook = startHook(r.checker)
	if r.proxy, err = r.plane.StartProxy(r.plane.Admin); err != nil {
		return err
	}
	if r.service, err = harness.StartRelay(ctx); err != nil {
		return err
	}
	if err := r.startNATS(ctx); err != nil {
		return err
	}
	if err := r.startReplicas(ctx, binary); err != nil {
		return err
	}
	if r.js, err = harness.ConnectNATS(r.replicas[0].NATSURL); err != nil {
		return err
	}
	if err := r.install(ctx); err != nil {
		return err
	}
	return r.createHerd(ctx)
}

func (r *rig) startNATS(ctx context.Context) (err error) {
	options := harness.NATSOptions{JetStream: natsStore}
	switch r.plan.shape.nats {
	case embeddedNATS:
	case clusterNATS:
		r.nats, err = harness.StartNATSCluster(ctx, r.dir, 3, harness.NATSOptions{})
	case singleNATS:
		var server *harness.NATS
		if server, err = harness.StartNATS(ctx, r.dir, options); err == nil {
			r.nats = harness.NATSCluster{server}
		}
	}
	return err
}

// startReplicas leaves the timings, the sweep's among them, at their defaults. The first replica installs.
func (r *rig) startReplicas(ctx context.Context, binary string) error {
	certDir, err := r.writeCertificate()
	if err != nil {
		return err
	}
	shape := r.plan.shape
	for i := range shape.replicas {
		options := harness.ServerOptions{As: r.proxy.User, Binary: binary, NATSURL: r.nats.URL(), NoInstall: i > 0, Args: []string{
			"--cert-dir=" + certDir, "--webhook-failure-policy=" + shape.failurePolicy(), "--log-level=debug",
			fmt.Sprint("--leader-elect=", shape.replicas > 1), fmt.Sprint("--nats-replicas=", max(len(r.nats), 1)),
		}}
		if i == 0 {
			options.Args = append(options.Args, "--webhook-url=https://"+r.service.Address)
		}
		server, err := r.plane.NewServer(ctx, options)
		if err != nil {
			return err
		}
		name := fmt.Sprint("replica-", i+1)
		server.LogFile = filepath.Join(r.dir, name+".log")
		r.replicas = append(r.replicas, &replica{Server: server, name: name, checker: r.checker})
		r.service.Add(server.WebhookAddress)
		if err := server.Start(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (r *rig) writeCertificate() (dir string, err error) {
	authority, err := harness.NewAuthority()
	if err != nil {
		return "", err
	}
	certPEM, keyPEM, err := authority.Issue("webhook")
	if err != nil {
		return "", err
	}
	if dir, err = os.MkdirTemp(r.plane.Dir, "certs-"); err != nil {
		return "", err
	}
	for name, content := range map[string][]byte{"ca.crt": authority.PEM, "tls.crt": certPEM, "tls.key": keyPEM} {
		err = errors.Join(err, os.WriteFile(filepath.Join(dir, name), content, 0o600))
	}
	return dir, err
}

// install makes the Components, and waits until admission knows of the one that holds pods.
// Their first revisions must be stored too, or a staged edit would have no last good one.
func (r *rig) install(ctx context.Context) error {
	admin := r.plane.Admin
	if err := admin.ApplyYAML(ctx, hookSecret); err != nil {
		return err
	}
	if err := r.writeSource(ctx, 0); err != nil {
		return err
	}
	for _, name := range check.Components {
		component, err := harness.NewComponent(name, check.Spec(name, 1, check.AtOnce, r.hook.spec()))
		if err != nil {
			return err
		}
		if err := admin.Create(ctx, component); err != nil {
			return fmt.Errorf("create Component %s: %w", name, err)
		}
	}
	return harness.Poll(ctx, time.Minute, func(ctx context.Context) error {
		probe := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "probe", Labels: map[string]string{harness.EnabledLabel: "true"}}}
		if err := admin.Create(ctx, probe, client.DryRunAll); err != nil || probe.Labels[harness.GateLabel] == "" {
			return errors.Join(errors.New("a new namespace gets no gate"), err)
		}
		return errors.Join(r.checker.RevisionsStored(), r.serving(ctx))
	})
}

// serving wants every replica ready, and every durable in place.
func (r *rig) serving(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, tryTimeout)
	defer cancel()
	for _, replica := range r.replicas {
		if err := replica.Readyz(ctx); err != nil {
			return fmt.Errorf("%s: %w", replica.name, err)
		}
	}
	for _, name := range check.Components {
		if _, err := r.js.Consumer(ctx, harness.WorkStream, name); err != nil {
			return fmt.Errorf("durable %s: %w", name, err)
		}
	}
	return nil
}

// close ends what start began, and frees the lease for the next seed.
func (r *rig) close(ctx context.Context) (err error) {
	if r.js != nil {
		r.js.Conn().Close()
	}
	for _, replica := range r.replicas {
		replica.Kill()
	}
	r.nats.Kill()
	if r.proxy != nil {
		r.proxy.Close()
	}
	if r.service != nil {
		err = r.service.Close()
	}
	r.hook.server.Close()
	if ctx.Err() != nil {
		return err // the control plane goes too
	}
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: "nsonboard", Name: "nsonboard"}}
	return errors.Join(err, client.IgnoreNotFound(r.plane.Admin.Delete(ctx, lease)))
}
