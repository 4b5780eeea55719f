package main

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
)

const (
	smallFleet   = 1000
	failingCount = 1200
)

// fleet measures a burst of the whole fleet against one of 1,000, and then what a large fleet goes through.
func (b *bench) fleet(ctx context.Context) error {
	for range b.fleetRuns {
		var small timing
		err := b.withRig(ctx, &rig{}, func(r *rig) (err error) {
			if small, err = r.burst(ctx, smallFleet, r.optIn, completeAndOnboarded); err != nil {
				return err
			}
			return b.rotation(ctx, r)
		})
		if err != nil {
			return err
		}
		if err := b.withRig(ctx, &rig{}, func(r *rig) error { return b.largeFleet(ctx, r, small) }); err != nil {
			return err
		}
	}
	return nil
}

func (b *bench) largeFleet(ctx context.Context, r *rig, small timing) error {
	before, err := r.apiRequests(ctx)
	if err != nil {
		return err
	}
	large, err := r.burst(ctx, b.fleetSize, r.optIn, completeAndOnboarded)
	if err != nil {
		return err
	}
	// The default ServiceAccounts come well after the burst.
	if err := r.settle(ctx); err != nil {
		return err
	}
	after, err := r.apiRequests(ctx)
	if err != nil {
		return err
	}
	b.add("fleet: API writes a namespace, by all clients", (after.writes-before.writes)/float64(b.fleetSize))
	b.add("fleet: burst until Onboarded, s", large.onboarded)
	b.add("fleet: time a namespace ÷ that at 1,000", (large.onboarded/float64(b.fleetSize))/(small.onboarded/smallFleet))

	// A restart starts the kernel's record of the peak afresh, so it is read after each step.
	var peak float64
	for _, step := range []struct {
		name string
		run  func(context.Context, *rig) error
	}{{"rest", b.rest}, {"restart", b.restart}, {"edit", b.edit}, {"failing", b.besideFailures}} {
		if err := r.settle(ctx); err != nil {
			return err
		}
		if err := step.run(ctx, r); err != nil {
			return fmt.Errorf("%s: %w", step.name, err)
		}
		memory, err := r.peakMemory()
		if err != nil {
			return err
		}
		b.add("fleet: peak memory up to the end of "+step.name+", MiB", memory)
		peak = max(peak, memory)
		if err := b.profile(ctx, r, "heap-"+step.name, "heap?gc=1"); err != nil {
			return err
		}
	}
	status, err := r.status()
	b.add("fleet: peak memory, MiB", peak)
	b.add("fleet: … of that the program's file, MiB", float64(status.RssFile)/(1<<20))
	return err
}

// rest spans two sweeps.
func (b *bench) rest(ctx context.Context, r *rig) error {
	before, err := r.apiRequests(ctx)
	if err != nil {
		return err
	}
	cpu, err := r.cpuOf(ctx, func() error {
		return harness.Hold(ctx, time.Minute, func(context.Context) error { return r.Server.Crashed() })
	})
	if err != nil {
		return err
	}
	after, err := r.apiRequests(ctx)
	if err != nil {
		return err
	}
	b.add("at rest: API writes a minute, leases aside", after.writes-before.writes)
	b.add("at rest: nsonboard's CPU a minute, s", cpu.nsonboard)
	return nil
}

// restart restarts twice: the namespace that times the second would be a change in the first.
func (b *bench) restart(ctx context.Context, r *rig) error {
	before, _ := r.changesOf("")
	if err := r.Server.Restart(ctx); err != nil {
		return err
	}
	if err := b.profiling(ctx, r, "restart", func() error { return r.settle(ctx) }); err != nil {
		return err
	}
	after, _ := r.changesOf("")
	if err := r.leads(ctx); err != nil {
		return err
	}
	b.add("restart: objects changed", float64(after-before))

	if err := r.Server.Stop(); err != nil {
		return err
	}
	began := time.Now()
	if err := r.Server.Start(ctx); err != nil {
		return err
	}
	if _, err := r.oneAtATime(ctx, r.optIn, completeAndOnboarded, upTo(1)); err != nil {
		return err
	}
	b.add("restart: until a new namespace is Onboarded, s", time.Since(began).Seconds())
	return nil
}

// leads checks that the process has taken up the whole fleet.
func (r *rig) leads(ctx context.Context) error {
	metrics, err := r.Server.Metrics(ctx)
	if err != nil {
		return err
	}
	if active := metrics.Sum("nsonboard_namespaces", labels.Set{"phase": harness.Active}); active != float64(r.created.Load()) {
		return fmt.Errorf("nsonboard knows of %.0f Active namespaces, out of %d", active, r.created.Load())
	}
	return nil
}

// edit changes the LimitRange of every namespace, and makes new ones at a tenant's pace until that is done.
func (b *bench) edit(ctx context.Context, r *rig) error {
	manifests, err := harness.StandardWorkload()
	if err != nil {
		return err
	}
	before, _ := r.changesOf("limitranges")
	want, began := before+int(r.created.Load()), time.Now()
	if err := r.Admin.ApplyYAML(ctx, strings.Replace(manifests, "cpu: 500m", "cpu: 250m", 1)); err != nil {
		return err
	}
	took, err := r.paced(ctx, func(int) bool {
		changed, _ := r.changesOf("limitranges")
		return changed < want && time.Since(began) < patience
	})
	if err != nil {
		return err
	}
	last, err := r.awaitChanges(ctx, "limitranges", want)
	if err != nil {
		return err
	}
	b.add("edit across the fleet: until the last object, s", last.Sub(began).Seconds())
	b.add("edit across the fleet: a new namespace's median, ms", took.onboarded*1000)
	return nil
}

// paced is oneAtATime at four namespaces a second, which samples the whole of a long event.
func (r *rig) paced(ctx context.Context, more func(done int) bool) (timing, error) {
	pace := time.NewTicker(250 * time.Millisecond)
	defer pace.Stop()
	return r.oneAtATime(ctx, func(ctx context.Context) (*tenant, error) {
		<-pace.C
		return r.optIn(ctx)
	}, completeAndOnboarded, more)
}

// awaitChanges returns when the count of a resource's changes reached want.
func (r *rig) awaitChanges(ctx context.Context, resource string, want int) (time.Time, error) {
	return awaitAll(ctx, "changes of "+resource, func() (int, time.Time) {
		changed, last := r.changesOf(resource)
		return want - changed, last
	})
}

// awaitAll waits until none is to come, and returns when the last did.
func awaitAll(ctx context.Context, what string, toCome func() (int, time.Time)) (last time.Time, err error) {
	err = harness.Poll(ctx, patience, func(context.Context) error {
		var count int
		if count, last = toCome(); count > 0 {
			return fmt.Errorf("%d %s are still to come", count, what)
		}
		return nil
	})
	return last, err
}

// denyFetcher fails the very Component that healthy namespaces need too.
const denyFetcher = `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: no-fetcher}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [''], apiVersions: [v1], resources: [serviceaccounts], resourceNames: [fetcher], operations: [CREATE, UPDATE]}]
  validations: [{expression: "!request.namespace.startsWith('failing-')", message: no fetcher here}]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: no-fetcher}
spec: {policyName: no-fetcher, validationActions: [Deny]}
`

// besideFailures starts the moment the last namespace has failed, while the retries are densest.
func (b *bench) besideFailures(ctx context.Context, r *rig) error {
	if err := r.Admin.ApplyYAML(ctx, denyFetcher); err != nil {
		return err
	}
	probe, err := r.create(ctx, "failing", nil)
	if err != nil {
		return err
	}
	err = harness.Poll(ctx, patience, func(ctx context.Context) error {
		_, err := r.kube.CoreV1().ServiceAccounts(probe.name).Create(ctx,
			&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: "fetcher"}}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !strings.Contains(fmt.Sprint(err), "no fetcher here") {
			return fmt.Errorf("the policy is not in force: %s", fmt.Sprint(err))
		}
		return nil
	})
	if err != nil {
		return err
	}
	failing := func(ctx context.Context) (*tenant, error) {
		return r.create(ctx, "failing", r.optInLabels())
	}
	if _, err := r.burst(ctx, failingCount, failing, failed); err != nil {
		return err
	}
	took, err := r.paced(ctx, upTo(40))
	if err != nil {
		return err
	}
	b.add("beside 1,200 failing: a new namespace's median, ms", took.onboarded*1000)
	return nil
}
