package provisioner_test

import (
	"context"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsonboard/nsonboard/provisioner"
)

var (
	_ manager.Runnable               = (*provisioner.Provisioner)(nil)
	_ manager.LeaderElectionRunnable = (*provisioner.Provisioner)(nil)
)

func TestMisuseGetsAnErrorThatNamesIt(t *testing.T) {
	refused := func(err error, want string) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error with %q", err, want)
		}
	}
	// Nothing is dialled: Start fails on the file first.
	cluster := &rest.Config{Host: "https://cluster.invalid"}
	options := provisioner.Options{NATS: provisioner.NATSOptions{URL: "nats://nats.invalid", CredsFile: filepath.Join(t.TempDir(), "missing.creds")}}
	_, err := provisioner.New(nil, options)
	refused(err, "config is nil")
	_, err = provisioner.New(cluster, provisioner.Options{})
	refused(err, "NATS.URL")
	p, err := provisioner.New(cluster, options)
	if err != nil {
		t.Fatal(err)
	}
	subscriber, usual := provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{}
	if err := p.Subscribe("dns", subscriber, usual); err != nil {
		t.Fatal(err)
	}

	refused(p.Subscribe("dns", subscriber, usual), "has a subscriber already")
	refused(p.Subscribe("dns.>", subscriber, usual), "DNS label")
	refused(p.Subscribe("other", nil, usual), "Subscriber is nil")
	refused(p.Subscribe("other", subscriber, provisioner.SubscribeOptions{Timeout: -1}), "negative")
	refused(p.Subscribe("other", subscriber, provisioner.SubscribeOptions{Removal: 7}), "removal strategy")
	refused(provisioner.Attach(context.Background()), "context of Add or Resync")
	refused(p.Ready(nil), "first list is not done")
	refused(p.Start(t.Context()), "missing.creds")
	refused(p.Start(t.Context()), "started before")
	refused(p.Subscribe("other", subscriber, usual), "has started")
}
