package library

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	benchNamespaces = 1000
	benchTimeout    = 15 * time.Minute
	maxInformerKiB  = 250
)

// inUse is the live heap and the goroutines' stacks, in KiB.
func inUse() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapInuse+stats.StackInuse) / 1024
}

// BenchmarkMemory measures what a subscriber keeps for each of 1,000 namespaces, and what
// one informer with one Service in its cache adds. The servers are other processes.
func BenchmarkMemory(b *testing.B) {
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	stack, err := harness.StartStack(b.Context(), harness.StackOptions{NoProxy: true})
	must(err)
	defer func() { must(stack.Close()) }()
	must(createFleet(b.Context(), stack))
	services, err := informers.New(stack.Admin, &corev1.Service{}, informers.Options[*corev1.Service]{SyncTimeout: time.Minute})
	must(err)
	p, err := provisioner.New(stack.Admin.Config, provisioner.Options{NATS: provisioner.NATSOptions{URL: stack.NATS.URL}})
	must(err)
	must(p.Subscribe("router", provisioner.SubscriberFuncs{}, provisioner.SubscribeOptions{}))

	idle := inUse()
	ctx, stop := context.WithCancel(b.Context())
	var running errgroup.Group
	running.Go(func() error { return p.Start(ctx) })
	defer func() {
		stop()
		must(running.Wait())
	}()
	must(harness.Poll(ctx, benchTimeout, func(context.Context) error {
		active := 0
		for _, record := range p.Resolver().Snapshot() {
			if record.Phase == harness.Active {
				active++
			}
		}
		return equal("Active namespaces", active, benchNamespaces)
	}))
	subscribed, goroutines := inUse(), runtime.NumGoroutine()

	addAll := func() {
		for _, record := range p.Resolver().Snapshot() {
			must(services.Add(ctx, record.Name))
			_, err := services.Get(record.Name, "hello")
			must(err)
		}
	}
	addAll()
	watched := inUse()
	perInformer := (watched - subscribed) / benchNamespaces
	b.ReportMetric(0, "ns/op")
	b.ReportMetric((subscribed-idle)/benchNamespaces, "KiB/namespace")
	b.ReportMetric(perInformer, "KiB/informer")
	b.ReportMetric(float64(runtime.NumGoroutine()-goroutines)/benchNamespaces, "goroutines/informer")

	// The first round leaves the runtime's pools and idle connections larger. A leak would show in a second.
	removeAll := func() float64 {
		for _, record := range p.Resolver().Snapshot() {
			services.Remove(record.Name)
		}
		return inUse()
	}
	afterFirst := removeAll()
	addAll()
	b.ReportMetric((removeAll()-afterFirst)/benchNamespaces, "KiB-growth/cycle")
	if perInformer > maxInformerKiB {
		b.Errorf("an informer takes %.0f KiB, and the aim is under %d", perInformer, maxInformerKiB)
	}
}

func createFleet(ctx context.Context, stack *harness.Stack) error {
	component, err := harness.NewComponent("router", external)
	if err != nil {
		return err
	}
	var creating errgroup.Group
	creating.SetLimit(8)
	creating.Go(func() error { return stack.Admin.ApplyObject(ctx, component) })
	for i := range benchNamespaces {
		creating.Go(func() error {
			name := fmt.Sprintf("team-%04d", i)
			if err := stack.Admin.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: stack.Server.OptIn}}); err != nil {
				return err
			}
			return stack.Admin.Create(ctx, &corev1.Service{
				ObjectMeta: metav1.ObjectMeta{Namespace: name, Name: "hello"},
				Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Ports: []corev1.ServicePort{{Port: 8080}}},
			})
		})
	}
	return creating.Wait()
}
