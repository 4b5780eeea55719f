package leader

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/worker"
)

const (
	// siftInterval is the least time between two sifts. After a long one it is three times that one's length, up to a second.
	siftInterval = 50 * time.Millisecond
	// siftPatience bounds the rare read, or start of a watch, that one part needs. Its error is a difference, and so leads to a run.
	siftPatience = time.Second
)

func (c *component) siftWhenAsked(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.siftNow:
		}
		began := time.Now()
		c.sift(ctx)
		sleep(ctx, min(max(siftInterval, 3*time.Since(began)), time.Second))
	}
}

func (c *component) sift(ctx context.Context) {
	var jobs []worker.Job
	c.mu.Lock()
	for _, job := range askLocked(c, core.SiftDue{Component: c.name}) {
		jobs = append(jobs, c.compiled(job))
	}
	w := c.worker
	c.mu.Unlock()
	found := make([]core.Rendered, len(jobs))
	for i, job := range jobs {
		found[i].Job = job.Job
		if err := dispatch.Recovering(c.log, func() error {
			ctx, cancel := context.WithTimeout(ctx, siftPatience)
			defer cancel()
			found[i].Rendering = w.Sift(ctx, job)
			return nil
		}); err != nil {
			found[i].Stale = true // its run reports the panic
		}
	}
	if ctx.Err() != nil {
		return
	}
	if at := slices.IndexFunc(found, func(r core.Rendered) bool { return r.Unsure != nil }); at >= 0 {
		c.log.Warn("Cannot check a part; trying again", zap.String("namespace", jobs[at].Key.Namespace), zap.Error(found[at].Unsure))
	}
	c.send(core.Sifted{Component: c.name, Found: found})
}
