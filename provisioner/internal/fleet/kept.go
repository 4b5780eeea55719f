package fleet

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// checkKeptParts takes Active back from each paused or suspended part that has lost an object, since no run will.
func (c *component) checkKeptParts(ctx context.Context) error {
	jobs := map[*part]worker.Job{}
	c.mu.Lock()
	w := c.worker
	for p := range c.parts() {
		if revision := c.revisions[p.state.Hash.Revision]; p.stale && p.keptActive() && revision != nil {
			jobs[p], p.stale = worker.Job{Namespace: p.namespace.inputs(), Revision: revision}, false
		}
	}
	c.mu.Unlock()

	var firstErr error
	for p, job := range jobs {
		missing, err := w.Missing(ctx, job)
		firstErr = cmp.Or(firstErr, err)
		c.mu.Lock()
		if p.keptActive() {
			p.stale = p.stale || err != nil
			if missing != nil {
				p.show(v1alpha1.PhasePending, p.goal.reason, fmt.Sprintf("%s, and %s is missing", p.goal.message, missing))
				c.reconsider(c.namespace(job.Namespace.Name), why{feed.Urgent, queue.TriggerDrift})
			}
		}
		c.mu.Unlock()
	}
	return firstErr
}

func (p *part) keptActive() bool {
	return p.goal.action == keep && p.goal.member && p.state.Phase == v1alpha1.PhaseActive
}
