// Command bench times the built nsonboard from outside, on a real control
// plane. docs/performance.md says what each figure means.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
)

// bench holds the flags, and what has been measured so far.
type bench struct {
	runs, burstSize, changeSize, fleetRuns, fleetSize int
	profiles, against                                 string
	// controllers keeps kube-controller-manager running, and account runs nsonboard as a ServiceAccount.
	controllers, account bool
	results
}

// suite is a set of measures that share a control plane.
type suite struct {
	name string
	run  func(*bench, context.Context) error
}

var suites = []suite{
	{"burst", repeated((*bench).bursts)}, {"single", repeated((*bench).singles)}, {"webhook", repeated((*bench).webhook)},
	{"costs", (*bench).costs}, {"requests", (*bench).requests}, {"wide", (*bench).wide}, {"slow", (*bench).slow}, {"cramped", (*bench).cramped},
	{"changes", (*bench).changes}, {"restricted", (*bench).restricted},
	{"teams", (*bench).teams}, {"lists", (*bench).lists}, {"budgets", (*bench).budgets}, {"fleet", (*bench).fleet},
}

func main() {
	var b bench
	flag.IntVar(&b.runs, "runs", 5, "runs of each suite but the fleet")
	flag.IntVar(&b.burstSize, "burst-size", 500, "namespaces in a burst")
	flag.IntVar(&b.changeSize, "change-size", smallFleet, "namespaces that a change has to reach")
	flag.IntVar(&b.fleetRuns, "fleet-runs", 3, "runs of the fleet, each on control planes of its own")
	flag.IntVar(&b.fleetSize, "fleet-size", 10_000, "namespaces in the fleet")
	flag.StringVar(&b.profiles, "profiles", "", "folder for profiles of nsonboard and the API server; taking them costs a little speed")
	flag.StringVar(&b.against, "against", "", "other builds of nsonboard, with commas, that take turns with this one in burst, single, webhook and changes")
	flag.BoolVar(&b.controllers, "controller-manager", false, "keep kube-controller-manager running, which adds the same work to both sides")
	flag.BoolVar(&b.account, "service-account", true, "run nsonboard as a ServiceAccount, as the chart does, and not as an administrator")
	chosen := flag.String("suites", "burst,single,webhook,costs,requests,wide,slow,cramped,changes,restricted,teams,lists,budgets,fleet", "suites to run")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := b.run(ctx, strings.Split(*chosen, ","))
	stop()
	if err = errors.Join(err, b.print(os.Stdout)); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func (b *bench) run(ctx context.Context, names []string) error {
	if b.runs < 1 || b.burstSize < 1 || b.changeSize < 1 || b.fleetRuns < 1 || b.fleetSize < smallFleet {
		return fmt.Errorf("give at least one run and one namespace, and a fleet of at least %d", smallFleet)
	}
	var chosen []suite
	for _, name := range names {
		at := slices.IndexFunc(suites, func(s suite) bool { return s.name == name })
		if at < 0 {
			return fmt.Errorf("there is no suite %q: see -help", name)
		}
		chosen = append(chosen, suites[at])
	}
	for _, s := range chosen {
		if err := s.run(b, ctx); err != nil {
			return fmt.Errorf("%s: %w", s.name, err)
		}
	}
	return nil
}
