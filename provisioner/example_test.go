package provisioner_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
)

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// An executor gives each namespace a ServiceAccount, and watches its pods.
func Example() {
	cluster := config.GetConfigOrDie()
	c, err := client.NewWithWatch(cluster, client.Options{})
	check(err)
	pods, err := informers.New(c, &corev1.Pod{}, informers.Options[*corev1.Pod]{})
	check(err)
	fetcher := provisioner.ServiceAccount{Name: "fetcher", Bindings: []provisioner.Binding{{ClusterRole: "view"}}}

	p, err := provisioner.New(cluster, provisioner.Options{NATS: provisioner.NATSOptions{URL: "nats://127.0.0.1:4222"}})
	check(err)
	check(p.Subscribe("executor", provisioner.SubscriberFuncs{
		AddFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			if err := provisioner.EnsureServiceAccount(ctx, c, ns, fetcher); err != nil {
				return err
			}
			return provisioner.Attach(ctx, pods)
		},
		RemoveFunc: func(ctx context.Context, ns provisioner.Namespace) error {
			return provisioner.DeleteServiceAccount(ctx, c, ns, fetcher)
		},
	}, provisioner.SubscribeOptions{}))
	check(p.Start(signals.SetupSignalHandler()))
}

// A Provisioner is a Runnable that runs in every replica.
func Example_manager() {
	mgr, err := manager.New(config.GetConfigOrDie(), manager.Options{})
	check(err)
	p, err := provisioner.New(mgr.GetConfig(), provisioner.Options{NATS: provisioner.NATSOptions{URL: "nats://127.0.0.1:4222"}})
	check(err)
	check(p.Subscribe("router", provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{Removal: provisioner.TrackOnly}))

	check(mgr.Add(p))
	check(mgr.AddReadyzCheck("namespaces", p.Ready))
	check(mgr.Start(signals.SetupSignalHandler()))
}

func ExampleSubscriberFuncs() {
	var subscriber provisioner.Subscriber = provisioner.SubscriberFuncs{
		AddFunc: func(_ context.Context, ns provisioner.Namespace) error {
			fmt.Println("ensure a", ns.Params["size"], "zone for", ns.Name)
			return nil
		},
	}
	ns := provisioner.Namespace{Name: "team-a", Params: map[string]string{"size": "small"}}

	check(subscriber.Add(context.Background(), ns))
	check(subscriber.Resync(context.Background(), ns)) // with no ResyncFunc, AddFunc again
	check(subscriber.Remove(context.Background(), ns)) // with no RemoveFunc, nothing
	// Output:
	// ensure a small zone for team-a
	// ensure a small zone for team-a
}

func ExamplePermanent() {
	taken := errors.New("the name is taken")
	err := fmt.Errorf("zone team-a: %w", provisioner.Permanent(taken))

	fmt.Println(err)
	fmt.Println(provisioner.IsPermanent(err), errors.Is(err, taken), provisioner.IsPermanent(taken))
	// Output:
	// zone team-a: the name is taken
	// true true false
}
