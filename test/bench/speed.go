package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/test/harness"
)

const singleSize = 100

// repeated is inTurns on the standard workload.
func repeated(measure func(*bench, context.Context, *rig, int) error) func(*bench, context.Context) error {
	return func(b *bench, ctx context.Context) error {
		return b.inTurns(ctx, false, func(r *rig, run int) error { return measure(b, ctx, r, run) })
	}
}

// inTurns runs a measure several times on one rig for each build. The builds take turns, so that a slow spell of the machine meets them all.
func (b *bench) inTurns(ctx context.Context, bare bool, measure func(r *rig, run int) error) error {
	rigs := []*rig{{bare: bare}}
	for _, binary := range strings.FieldsFunc(b.against, func(r rune) bool { return r == ',' }) {
		rigs = append(rigs, &rig{binary: binary, bare: bare})
	}
	defer func() { b.prefix = "" }()
	return b.withRigs(ctx, rigs, func() error {
		for run := range b.runs {
			for _, r := range rigs {
				if b.prefix = ""; r.binary != "" {
					b.prefix = filepath.Base(r.binary) + ": "
				}
				if err := measure(r, run); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

func (b *bench) withRigs(ctx context.Context, rigs []*rig, use func() error) error {
	if len(rigs) == 0 {
		return use()
	}
	return b.withRig(ctx, rigs[0], func(*rig) error { return b.withRigs(ctx, rigs[1:], use) })
}

// sample is one side's result in one run.
type sample struct {
	timing
	cpu cpuUse
}

// compare measures the floor and nsonboard. They take turns to go first, since the cluster is a little larger for the second.
func (b *bench) compare(ctx context.Context, r *rig, run int, name string, measure func(maker, goal) (timing, error)) (floor, ours sample, err error) {
	sides := []struct {
		name   string
		result *sample
		create maker
		until  goal
	}{{name + "-floor", &floor, r.byHand, complete}, {name, &ours, r.optIn, completeAndOnboarded}}
	if run%2 == 1 {
		slices.Reverse(sides)
	}
	for _, side := range sides {
		side.result.cpu, err = r.cpuOf(ctx, func() error {
			return b.profiling(ctx, r, side.name, func() (err error) {
				side.result.timing, err = measure(side.create, side.until)
				return err
			})
		})
		if err != nil {
			break
		}
	}
	return floor, ours, err
}

func (b *bench) bursts(ctx context.Context, r *rig, run int) error {
	floor, ours, err := b.compare(ctx, r, run, "burst", func(create maker, until goal) (timing, error) {
		return r.burst(ctx, b.burstSize, create, until)
	})
	if err != nil {
		return err
	}
	b.add("burst: floor, s", floor.complete)
	b.add("burst: until the objects ÷ floor", ours.complete/floor.complete)
	b.add("burst: until Onboarded ÷ floor", ours.onboarded/floor.complete)
	b.add("burst: Kubernetes' CPU a namespace for the floor, ms", floor.cpu.kubernetes*1000/float64(b.burstSize))
	b.add("burst: Kubernetes' CPU a namespace for nsonboard, ms", ours.cpu.kubernetes*1000/float64(b.burstSize))
	b.add("burst: nsonboard's own CPU a namespace, ms", ours.cpu.nsonboard*1000/float64(b.burstSize))
	return nil
}

func (b *bench) singles(ctx context.Context, r *rig, run int) error {
	floor, ours, err := b.compare(ctx, r, run, "single", func(create maker, until goal) (timing, error) {
		return r.oneAtATime(ctx, create, until, upTo(singleSize))
	})
	if err != nil {
		return err
	}
	b.add("one at a time: floor, ms", floor.complete*1000)
	b.add("one at a time: until the objects, ms", ours.complete*1000)
	b.add("one at a time: until Onboarded, ms", ours.onboarded*1000)
	b.add("one at a time: until the objects ÷ floor", ours.complete/floor.complete)
	b.add("one at a time: until Onboarded ÷ floor", ours.onboarded/floor.complete)
	return nil
}

// webhook reads the handler's total time after each namespace, which gives exact times where the histogram has only buckets.
func (b *bench) webhook(ctx context.Context, r *rig, _ int) error {
	var times []float64
	calls, seconds, err := r.admissions(ctx)
	for err == nil && len(times) < 2*singleSize {
		if _, err := r.oneAtATime(ctx, r.optIn, completeAndOnboarded, upTo(1)); err != nil {
			return err
		}
		callsBefore, secondsBefore := calls, seconds
		if calls, seconds, err = r.admissions(ctx); err == nil && calls != callsBefore+1 {
			err = fmt.Errorf("one namespace took %d admissions", calls-callsBefore)
		}
		times = append(times, (seconds-secondsBefore)*1000)
	}
	if err != nil {
		return err
	}
	b.add("webhook handler: median, ms", median(times))
	b.add("webhook handler: p99, ms", quantile(times, 0.99))
	return nil
}

// requests counts all that nsonboard asks of the API server during a burst. It has a rig of its own, since the proxy costs time.
func (b *bench) requests(ctx context.Context) error {
	return b.withRig(ctx, &rig{proxied: true}, func(r *rig) error {
		notLease := func(request harness.Request) bool { return request.Resource != "leases" }
		each := func(verbs []string) float64 {
			return float64(len(r.Proxy.Requests(harness.Match{Verbs: verbs, Where: notLease}))) / float64(b.burstSize)
		}
		for range b.runs {
			r.Proxy.Forget()
			_, err := r.burst(ctx, b.burstSize, r.optIn, completeAndOnboarded)
			if err = errors.Join(err, r.settle(ctx)); err != nil {
				return err
			}
			b.add("API writes a namespace, its creation included", 1+each(harness.Writes))
			b.add("API reads a namespace", each(harness.Reads))
		}
		return nil
	})
}
