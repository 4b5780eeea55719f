package fleet

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// view is a component as its worker sees it.
type view struct{ *component }

func (v view) Members() []string {
	v.mu.Lock()
	defer v.mu.Unlock()
	var names []string
	for p := range v.parts() {
		if p.goal.member && p.goal.action != none {
			names = append(names, p.namespace.name)
		}
	}
	return names
}

func (v view) JobOf(namespace string) (worker.Job, bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := v.partIn(namespace)
	switch {
	case p == nil || p.goal.action == none:
		return worker.Job{}, false
	case p.goal.action == keep:
		return worker.Job{}, true // it keeps what it has, whatever it would render
	default:
		return p.job(), p.goal.member
	}
}

func (v view) Newer(name string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	other := v.components[name]
	return other != nil && ownership.Newer(other.object, v.object)
}

func (v view) Copied(ref render.Ref) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, c := range v.ordered {
		for _, revision := range c.revisions {
			if c.object.DeletionTimestamp == nil && slices.Contains(revision.Sources(), ref) {
				return true
			}
		}
	}
	return false
}

func (v view) Kinds() []schema.GroupKind {
	v.mu.Lock()
	defer v.mu.Unlock()
	return parseKinds(v.object.Status.Kinds)
}

func parseKinds(names []string) []schema.GroupKind {
	kinds := make([]schema.GroupKind, len(names))
	for i, name := range names {
		kinds[i] = schema.ParseGroupKind(name)
	}
	return kinds
}

func withKinds(names []string, kinds []schema.GroupKind) []string {
	names = slices.Clone(names)
	for _, kind := range kinds {
		names = append(names, kind.String())
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (v view) RecordKinds(ctx context.Context, kinds []schema.GroupKind) error {
	err := v.updateStatus(ctx, func(status *v1alpha1.ComponentStatus) { status.Kinds = withKinds(status.Kinds, kinds) })
	if err != nil {
		return fmt.Errorf("record the kinds in use: %w", err)
	}
	return nil
}

func (v view) MayRemove(namespace string) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.admitRemoval(namespace)
}
