package main

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/test/harness"
)

// fault is one kind of trouble.
type fault struct {
	name string
	// Faults on one target take turns.
	target string
	// seconds is the range of its duration.
	seconds [2]float64
	fits    func(shape) bool
	// inject returns when the fault is over.
	inject func(*rig, context.Context, step) error
}

// errUnmet means that a fault was set up, but nothing ran into it. It is then not counted.
var errUnmet = errors.New("nothing met the fault")

func anyShape(shape) bool        { return true }
func oneReplica(s shape) bool    { return s.replicas == 1 }
func twoReplicas(s shape) bool   { return s.replicas == 2 }
func oneNATSServer(s shape) bool { return s.nats == singleNATS }
func natsCluster(s shape) bool   { return s.nats == clusterNATS }

// A lease lasts 15 s and a hook's call 3 s, so the ranges reach past each.
var catalogue = []fault{
	{"leader-frozen", "nsonboard", [2]float64{12, 24}, twoReplicas, (*rig).freezeLeader},
	{"leader-killed", "nsonboard", [2]float64{1, 5}, twoReplicas, (*rig).killLeader},
	{"api-restarted", "api", [2]float64{0.5, 3}, anyShape, (*rig).restartAPIServer},
	{"api-silent", "api", [2]float64{4, 14}, anyShape, (*rig).silenceAPIServer},
	{"api-503", "api", [2]float64{2, 12}, anyShape, (*rig).answer503},
	{"api-429", "api", [2]float64{2, 12}, anyShape, (*rig).answer429},
	{"nats-node-lost", "nats", [2]float64{3, 6}, natsCluster, (*rig).loseNATSNode},
	{"nats-frozen", "nats", [2]float64{3, 18}, oneNATSServer, (*rig).freezeNATS},
	{"nats-killed", "nats", [2]float64{1, 6}, oneNATSServer, (*rig).killNATS},
	{"nats-emptied", "nats", [2]float64{1, 6}, oneNATSServer, (*rig).emptyNATS},
	{"nats-full", "nats", [2]float64{3, 8}, oneNATSServer, (*rig).fillNATS},
	{"stream-deleted", "nats", [2]float64{1, 3}, anyShape, (*rig).deleteStream},
	{"consumer-deleted", "nats", [2]float64{1, 3}, anyShape, (*rig).deleteConsumer},
	{"replica-frozen", "nsonboard", [2]float64{3, 18}, oneReplica, (*rig).freezeLeader},
	{"replica-killed", "nsonboard", [2]float64{1, 8}, oneReplica, (*rig).killLeader},
	{"watches-cut", "watches", [2]float64{2, 6}, anyShape, (*rig).cutWatches},
	{"webhook-unreachable", "webhook", [2]float64{3, 8}, anyShape, (*rig).blockWebhook},
	{"hook-hangs", "hook", [2]float64{4, 10}, anyShape, (*rig).hangHook},
}

var longOutage = fault{"nats-away-2m", "nats", [2]float64{125, 135}, oneNATSServer, (*rig).killNATS}

// lastUntilMet waits out the fault, and then a while longer if nothing has run into it yet.
func lastUntilMet(ctx context.Context, s step, met func() bool) error {
	sleep(ctx, s.lasts)
	return harness.Poll(ctx, 15*time.Second, func(context.Context) error {
		if !met() {
			return errUnmet
		}
		return nil
	})
}

func (r *rig) killLeader(ctx context.Context, s step) error {
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	leader.mu.Lock()
	defer leader.mu.Unlock()
	if err := leader.reviveLocked(); err != nil {
		return err
	}
	r.checker.Note("killing %s", leader.name)
	leader.Kill()
	sleep(ctx, s.lasts)
	return leader.launch()
}

func (r *rig) freezeLeader(ctx context.Context, s step) error {
	leader, err := r.leader(ctx)
	if err != nil {
		return err
	}
	r.checker.Note("freezing %s", leader.name)
	leader.Freeze()
	defer leader.Thaw()
	sleep(ctx, s.lasts)
	return nil
}

func (r *rig) restartAPIServer(ctx context.Context, s step) error {
	r.plane.APIServer.Kill()
	sleep(ctx, s.lasts)
	return r.plane.APIServer.Start(ctx)
}

func (r *rig) silenceAPIServer(ctx context.Context, s step) error {
	defer r.proxy.MuteWatches(harness.Match{})()
	return r.failRequests(ctx, s, harness.Fault{Hang: true})
}

func (r *rig) answer429(ctx context.Context, s step) error {
	return r.failRequests(ctx, s, harness.Fault{Status: http.StatusTooManyRequests})
}

// answer503 refuses every request, or every other one, or lets writes take effect and loses the answer.
func (r *rig) answer503(ctx context.Context, s step) error {
	f := harness.Fault{Status: http.StatusServiceUnavailable}
	switch s.variant % 3 {
	case 1:
		f.Verbs, f.AfterEffect = harness.Writes, true
	case 2:
		f.Where = func(request harness.Request) bool { return request.Time.UnixMicro()%2 == 0 }
	}
	return r.failRequests(ctx, s, f)
}

func (r *rig) failRequests(ctx context.Context, s step, f harness.Fault) error {
	began := time.Now()
	defer r.proxy.Inject(f)()
	return lastUntilMet(ctx, s, func() bool {
		return slices.ContainsFunc(r.proxy.Requests(f.Match), func(request harness.Request) bool {
			return request.Time.After(began) && request.Code == f.Status
		})
	})
}

// cutWatches cuts them again and again. In one variant, each has first fallen behind.
func (r *rig) cutWatches(ctx context.Context, s step) error {
	const cuts = 3
	cut := 0
	for range cuts {
		unmute := func() {}
		if s.variant%2 == 1 {
			unmute = r.proxy.MuteWatches(harness.Match{})
		}
		sleep(ctx, s.lasts/cuts)
		cut += r.proxy.CutWatches(harness.Match{})
		unmute()
	}
	if cut == 0 {
		return errUnmet
	}
	return nil
}

func (r *rig) blockWebhook(ctx context.Context, s step) error {
	defer r.service.Block(s.variant%2 == 1)()
	return lastUntilMet(ctx, s, func() bool { return r.service.Stopped() > 0 })
}

func (r *rig) hangHook(ctx context.Context, s step) error {
	defer r.hook.hang()()
	return lastUntilMet(ctx, s, func() bool { return r.hook.hung.Load() > 0 })
}

// sleep reports whether the time passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
