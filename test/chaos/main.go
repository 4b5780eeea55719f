// Command chaos runs nsonboard under a steady churn, with faults drawn from seeds, while a
// checker watches. `make chaos` runs it, and docs/reliability.md tells how it works.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/nsonboard/nsonboard/test/harness"
)

const maxSeeds = 1_000_000

type options struct {
	seeds, results string
	duration       time.Duration
	lanes          int
	plant          bool
}

func main() {
	var o options
	flag.StringVar(&o.seeds, "seeds", "1-200", "seeds and ranges of seeds, with commas")
	flag.DurationVar(&o.duration, "duration", time.Hour, "start no seed after this long")
	flag.IntVar(&o.lanes, "lanes", 4, "seeds at a time, each on a control plane of its own")
	flag.StringVar(&o.results, "results", "", "file to add each outcome to; its seeds are not run again, and count in the report")
	flag.BoolVar(&o.plant, "plant", false, "also show that the checker catches a build that swallows an error")
	flag.Parse()
	klog.SetLogger(logr.Discard()) // client-go logs broken connections, which are this program's trade

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, o)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		os.Exit(1)
	}
}

// campaign hands out seeds, and gathers their outcomes.
type campaign struct {
	options
	binary   string
	deadline time.Time

	mu       sync.Mutex
	waiting  []uint64
	outcomes []outcome
}

func run(ctx context.Context, o options) (err error) {
	c := &campaign{options: o}
	if c.waiting, err = parseSeeds(o.seeds); err != nil {
		return err
	}
	if o.lanes < 1 || o.duration <= 0 {
		return errors.New("the lanes and the duration must be more than 0")
	}
	if c.outcomes, err = readOutcomes(o.results); err != nil {
		return err
	}
	for _, done := range c.outcomes {
		c.waiting = slices.DeleteFunc(c.waiting, func(seed uint64) bool { return seed == done.Seed })
	}
	if c.binary, err = harness.Binary(); err != nil {
		return err
	}
	c.deadline = time.Now().Add(o.duration)

	var lanes errgroup.Group
	for range min(o.lanes, len(c.waiting)) {
		lanes.Go(func() error { return c.runLane(ctx) })
	}
	if o.plant {
		lanes.Go(func() error { return catchPlant(ctx) })
	}
	laneErr := lanes.Wait()
	failed, err := report(os.Stdout, c.outcomes)
	if len(c.waiting) > 0 {
		fmt.Printf("%d seeds were not started within %s.\n", len(c.waiting), o.duration)
	}
	// The causes come last, since the end of the output may be all that CI keeps.
	for _, o := range failed {
		err = errors.Join(err, fmt.Errorf("seed %d failed: %.600s\nTo replay it: make chaos CHAOS_SEEDS=%[1]d", o.Seed, o.Failure))
	}
	return errors.Join(laneErr, ctx.Err(), err)
}

func (c *campaign) next() (seed uint64, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.waiting) == 0 || time.Now().After(c.deadline) {
		return 0, false
	}
	seed, c.waiting = c.waiting[0], c.waiting[1:]
	return seed, true
}

// runLane runs seeds one after another, on one control plane until a seed fails.
func (c *campaign) runLane(ctx context.Context) (err error) {
	var plane *harness.ControlPlane
	closePlane := func() (err error) {
		if plane != nil {
			err, plane = plane.Close(), nil
		}
		return err
	}
	defer func() { err = errors.Join(err, closePlane()) }()
	for seed, ok := c.next(); ok; seed, ok = c.next() {
		if plane == nil {
			if plane, err = startControlPlane(ctx); err != nil {
				return err
			}
		}
		passed, err := c.runOne(ctx, plane, drawPlan(seed))
		if err == nil && !passed {
			err = closePlane()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *campaign) runOne(ctx context.Context, plane *harness.ControlPlane, p plan) (passed bool, err error) {
	began, dir := time.Now(), harness.Path("bin", "chaos-logs", fmt.Sprint("seed-", p.seed))
	result, failure := runSeed(ctx, plane, c.binary, p, dir)
	if ctx.Err() != nil {
		return false, ctx.Err()
	}
	result.Seconds = time.Since(began).Seconds()

	c.mu.Lock()
	defer c.mu.Unlock()
	if failure != nil {
		result.Failure = failure.Error()
		fmt.Printf("seed %d FAILED: %s\n%v\nIts history and logs are in %s\n", p.seed, p, failure, dir)
	} else {
		fmt.Printf("seed %d healed in %.1f s, of %.0f s in all: %s\n", p.seed, result.HealSeconds, result.Seconds, p)
	}
	c.outcomes = append(c.outcomes, result)
	if c.results != "" {
		err = appendOutcome(c.results, result)
	}
	return failure == nil, err
}

func parseSeeds(text string) (seeds []uint64, err error) {
	for item := range strings.SplitSeq(text, ",") {
		fromText, toText, isRange := strings.Cut(strings.TrimSpace(item), "-")
		if !isRange {
			toText = fromText
		}
		from, fromErr := strconv.ParseUint(fromText, 10, 63)
		to, toErr := strconv.ParseUint(toText, 10, 63)
		if fromErr != nil || toErr != nil || from == 0 || to < from {
			return nil, fmt.Errorf("seeds: %q is neither a seed, such as 7, nor a range, such as 1-200", item)
		}
		if to-from+uint64(len(seeds)) >= maxSeeds {
			return nil, fmt.Errorf("seeds: there are more than the limit of %d", maxSeeds)
		}
		for seed := from; seed <= to; seed++ {
			seeds = append(seeds, seed)
		}
	}
	slices.Sort(seeds)
	return slices.Compact(seeds), nil
}
