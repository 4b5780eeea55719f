package leader

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/worker"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// view is the cluster as one Component's worker sees it.
type view struct{ *component }

func (v view) Members() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state.Members(v.name)
}

func (v view) JobOf(namespace string) (worker.Job, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	job, member := v.state.JobOf(v.key(namespace))
	return v.compiled(job), member
}

func (v view) Component(name string) *v1alpha1.Component {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.state.Component(name)
}

func (v view) Sources() (sources []render.Source) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for name, c := range v.components {
		for _, revision := range c.revisions {
			if v.state.Component(name).DeletionTimestamp == nil {
				sources = append(sources, revision.Sources()...)
			}
		}
	}
	return sources
}

func (v view) RecordKinds(ctx context.Context, kinds []string) error {
	if _, err := v.update(ctx, core.KindsUsed{Component: v.name, Kinds: kinds}); err != nil {
		return fmt.Errorf("record the kinds in use: %w", err)
	}
	return nil
}

func (v view) AskRemoval(ctx context.Context, namespace string) error {
	v.mu.Lock()
	event, revisions := core.RemovalAsked{Key: v.key(namespace), Checked: v.state.Edited(v.name)}, maps.Clone(v.revisions)
	v.mu.Unlock()
	// Not under the mutex, since a tenant's input can make an expression slow.
	event.Emptied = slices.DeleteFunc(slices.Clone(event.Checked), func(job core.Job) bool { return !revisions[job.RevisionID].RendersNothing(job.Namespace) })
	answers, err := v.update(ctx, event)
	if _, allowed := core.Find[core.AllowRemoval](answers); err == nil && !allowed {
		return core.ErrRemovalHeld
	}
	return err
}
