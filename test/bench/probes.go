package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/test/harness"
)

func (r *rig) status() (procfs.ProcStatus, error) {
	process, err := procfs.NewProc(r.Server.PID())
	if err != nil {
		return procfs.ProcStatus{}, err
	}
	return process.NewStatus()
}

// peakMemory is the most that nsonboard's process has had resident, in MiB.
func (r *rig) peakMemory() (float64, error) {
	status, err := r.status()
	return float64(status.VmHWM) / (1 << 20), err
}

// liveHeap is in MiB, at rest.
func (r *rig) liveHeap(ctx context.Context) (float64, error) {
	if err := r.settle(ctx); err != nil {
		return 0, err
	}
	for range 2 { // pools are emptied by the second collection
		if _, err := harness.Fetch(ctx, "http://"+r.pprof+"/debug/pprof/heap?gc=1"); err != nil {
			return 0, err
		}
	}
	metrics, err := r.Server.Metrics(ctx)
	heap := metrics.Sum("go_memstats_heap_alloc_bytes", nil)
	if err == nil && heap == 0 {
		err = errors.New("nsonboard has no metric of its heap")
	}
	return heap / (1 << 20), err
}

func cpuSeconds(p *harness.Process) (float64, error) {
	process, err := procfs.NewProc(p.PID())
	if err != nil {
		return 0, err
	}
	stat, err := process.Stat()
	return stat.CPUTime(), err
}

// cpuUse is the CPU time of nsonboard, and that of Kubernetes with its etcd.
type cpuUse struct{ nsonboard, kubernetes float64 }

func (r *rig) cpu() (cpuUse, error) {
	own, err := cpuSeconds(&r.Server.Process)
	use := cpuUse{nsonboard: own}
	processes := []*harness.Process{&r.APIServer, &r.Etcd}
	if r.controllers {
		processes = append(processes, &r.ControllerManager)
	}
	for _, p := range processes {
		seconds, readErr := cpuSeconds(p)
		use.kubernetes, err = use.kubernetes+seconds, errors.Join(err, readErr)
	}
	return use, err
}

// cpuOf returns the CPU time that passes while do runs, and while the control plane catches up.
func (r *rig) cpuOf(ctx context.Context, do func() error) (cpuUse, error) {
	before, err := r.cpu()
	if err == nil {
		err = do()
	}
	if err == nil {
		err = r.settle(ctx)
	}
	after, readErr := r.cpu()
	return cpuUse{after.nsonboard - before.nsonboard, after.kubernetes - before.kubernetes}, errors.Join(err, readErr)
}

// settle waits until nsonboard and Kubernetes have been all but idle for a
// moment, so that one measure's aftermath is not counted in the next.
func (r *rig) settle(ctx context.Context) error {
	const moment, idleShare = 1200 * time.Millisecond, 0.15
	var before float64
	var since time.Time
	return harness.Poll(ctx, patience, func(context.Context) error {
		use, err := r.cpu()
		if err != nil {
			return harness.Permanent(err)
		}
		if total := use.nsonboard + use.kubernetes; total-before > idleShare*moment.Seconds() {
			before, since = total, time.Now()
		}
		if time.Since(since) < moment {
			return errors.New("the processes are still busy")
		}
		return nil
	})
}

// requestCount is the API server's own, of all its clients. Leases, lists and watches are left out, and a dry run is a write.
type requestCount struct{ writes, reads float64 }

func (r *rig) apiRequests(ctx context.Context) (requestCount, error) {
	text, err := r.kube.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(ctx)
	if err != nil {
		return requestCount{}, fmt.Errorf("read the API server's metrics: %w", err)
	}
	metrics, err := harness.ParseMetrics(string(text))
	sum := func(verbs ...string) (sum float64) {
		const name = "apiserver_request_total"
		for _, verb := range verbs {
			sum += metrics.Sum(name, labels.Set{"verb": verb}) - metrics.Sum(name, labels.Set{"verb": verb, "resource": "leases"})
		}
		return sum
	}
	count := requestCount{sum("POST", "PUT", "PATCH", "APPLY", "DELETE", "DELETECOLLECTION"), sum("GET")}
	if err == nil && count.writes == 0 {
		err = errors.New("the API server has counted no write at all")
	}
	return count, err
}

// admissions returns how often the namespace webhook's handler has run, and for how many seconds in all.
func (r *rig) admissions(ctx context.Context) (calls uint64, seconds float64, err error) {
	metrics, err := r.Server.Metrics(ctx)
	for _, series := range metrics["nsonboard_admission_duration_seconds"].GetMetric() {
		if series.GetLabel()[0].GetValue() == "namespaces" {
			return series.GetHistogram().GetSampleCount(), series.GetHistogram().GetSampleSum(), err
		}
	}
	return 0, 0, errors.Join(errors.New("nsonboard has no metric of its namespace webhook"), err)
}
