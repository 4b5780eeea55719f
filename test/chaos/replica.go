package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nsonboard/nsonboard/test/chaos/check"
	"github.com/nsonboard/nsonboard/test/harness"
)

// replica is an nsonboard process that is started again when it exits, as a kubelet would.
type replica struct {
	*harness.Server
	name    string
	checker *check.Checker

	// mu is held while it is meant to be down.
	mu sync.Mutex
	// logStart is where the output of its latest life begins.
	logStart int
	exits    int
}

// launch starts it again as the chart does: the CRD and the webhooks are already installed.
func (r *replica) launch() error {
	r.Command.Args = slices.DeleteFunc(r.Command.Args, func(arg string) bool {
		return arg == "--install" || strings.HasPrefix(arg, "--webhook-url=")
	})
	r.logStart = len(r.Output())
	return r.Launch()
}

func (r *replica) supervise(ctx context.Context) error {
	for sleep(ctx, time.Second) {
		r.mu.Lock()
		err := r.reviveLocked()
		r.mu.Unlock()
		if err != nil {
			return err
		}
	}
	return nil
}

// reviveLocked allows two reasons to exit: a lost lease, and an API server that fails it before it has begun to serve.
func (r *replica) reviveLocked() error {
	crash := r.Crashed()
	if crash == nil {
		return nil
	}
	life := r.Output()[r.logStart:]
	panicked := strings.Contains(life, "\ngoroutine ")
	if panicked || (strings.Contains(life, "Serving admission") && !strings.Contains(life, "leader election lost")) {
		return &check.ViolationError{Invariant: check.Heals, Detail: crash.Error()}
	}
	r.exits++
	r.checker.Note("%s exited, and is started again: %s", r.name, r.Tail(1))
	return r.launch()
}

// leader waits until a replica leads. The only one always does.
func (r *rig) leader(ctx context.Context) (leader *replica, err error) {
	err = r.persist(ctx, func(ctx context.Context) error {
		var errs []error
		for _, leader = range r.replicas {
			metrics, err := leader.Metrics(ctx)
			if err == nil && (len(r.replicas) == 1 || metrics.Sum("leader_election_master_status", nil) == 1) {
				return nil
			}
			errs = append(errs, fmt.Errorf("%s does not lead", leader.name), err)
		}
		return errors.Join(errs...)
	})
	return leader, err
}
