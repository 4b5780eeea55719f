package fleet

import (
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/inventory"
)

// watched is how far a Component's cluster-wide watches work.
type watched struct {
	// kinds are those of the latest revision that are in sync, and may be recorded.
	kinds []schema.GroupKind
	err   error
	// inputsErr tells of a hook's key or a copy's source. It holds up no removal.
	inputsErr error
}

// startWatches starts them all at once, ahead of any namespace, so that a missing right or kind shows in Ready.
func (c *component) startWatches(ctx context.Context) watched {
	c.mu.Lock()
	w := c.worker
	var revision *render.Revision
	if c.checked != nil && c.object.DeletionTimestamp == nil {
		revision = c.checked.Revision
	}
	c.mu.Unlock()
	var result watched
	var kinds []schema.GroupKind
	if revision != nil {
		kinds, result.inputsErr = revision.Kinds(), w.CheckInputs(ctx, revision)
	}
	if w.Inventory.PerNamespace {
		return result
	}

	errs := make([]error, len(kinds))
	var starting sync.WaitGroup
	for i, kind := range kinds {
		starting.Go(func() { _, errs[i] = w.Inventory.Owned(ctx, kind, "") })
	}
	starting.Wait()
	result.err = errors.Join(errs...)
	for i, kind := range kinds {
		if errs[i] == nil {
			result.kinds = append(result.kinds, kind)
		}
	}
	if err := w.WatchRecorded(ctx, ""); result.err == nil {
		result.err = err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if seesAll := result.err == nil && c.worker == w; seesAll != c.seesAll {
		if c.seesAll = seesAll; c.object.Spec.Suspend {
			c.reconsiderAll()
		}
	}
	return result
}

// uses lists what the revisions in use, and the objects that are left, need watched.
func (c *component) uses() inventory.Uses {
	uses := inventory.Uses{Owned: parseKinds(c.object.Status.Kinds)}
	for _, revision := range c.revisions {
		uses.Owned = append(uses.Owned, revision.Kinds()...)
		uses.Targets = append(uses.Targets, revision.Targets()...)
		uses.Sources = append(uses.Sources, revision.Sources()...)
	}
	return uses
}

// kindsInUse adds the kinds that are watched, and drops each that has provably no object left.
func (c *component) kindsInUse(recorded []string, w watched) []string {
	settled := w.err == nil
	for p := range c.parts() {
		// Its own watches see a namespace only once a run has worked there.
		unseen := c.worker.Inventory.PerNamespace && p.goal.action != none && (p.state.Phase != v1alpha1.PhaseActive || p.goal.action != provision)
		settled = settled && !p.due && !p.running && !unseen
	}
	recorded = withKinds(recorded, w.kinds)
	return slices.DeleteFunc(recorded, func(name string) bool {
		kind := schema.ParseGroupKind(name)
		for _, revision := range c.revisions {
			if slices.Contains(revision.Kinds(), kind) {
				return false
			}
		}
		return settled && !c.worker.Inventory.HasKind(kind)
	})
}
