package leader

import (
	"context"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/worker"
)

// migrate brings what an older release has stored for the Component up to date, once.
func (c *component) migrate(ctx context.Context) error {
	c.mu.Lock()
	object, w, jobs := c.state.Component(c.name), c.worker, map[string]worker.Job{}
	needed := core.NeedsMigration(object)
	if needed {
		for namespace, job := range c.state.Jobs(c.name) {
			jobs[namespace] = c.compiled(job)
		}
	}
	c.mu.Unlock()
	if !needed {
		return nil
	}
	if err := w.Migrate(ctx, inventory.RecordedKinds(object), jobs); err != nil {
		return err
	}
	_, err := c.update(ctx, core.Migrated{Component: c.name})
	return err
}
