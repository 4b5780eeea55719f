package worker

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Inspect starts a Component's watches ahead of any namespace, so that a missing right or kind shows in Ready. It writes nothing.
func (w *Worker) Inspect(ctx context.Context, inspect core.Inspect, revisions map[string]*render.Revision) core.Inspected {
	found := core.Inspected{Object: inspect.Object}
	latest := revisions[inspect.Latest]
	if latest != nil {
		found.InputsErr = w.checkInputs(ctx, latest)
	}
	if !w.Inventory.PerNamespace {
		if latest != nil {
			found.Watched, found.WatchErr = w.watchAll(ctx, latest.Kinds())
		}
		found.WatchErr = cmp.Or(found.WatchErr, w.watchRecorded(ctx, inventory.RecordedKinds(inspect.Object), ""))
	}
	for _, kind := range inventory.RecordedKinds(inspect.Object) {
		rendered := slices.ContainsFunc(inspect.Revisions, func(id string) bool { return slices.Contains(revisions[id].Kinds(), kind) })
		if !rendered && !w.Inventory.HasKind(kind) {
			found.Unused = append(found.Unused, kind.String())
		}
	}
	return found
}

func (w *Worker) watchAll(ctx context.Context, kinds []schema.GroupKind) (watched []string, err error) {
	errs := make([]error, len(kinds))
	var starting sync.WaitGroup
	for i, kind := range kinds {
		starting.Go(func() { _, errs[i] = w.Inventory.Owned(ctx, kind, "") })
	}
	starting.Wait()
	for i, kind := range kinds {
		if errs[i] == nil {
			watched = append(watched, kind.String())
		}
	}
	return watched, errors.Join(errs...)
}

// checkInputs tells what is wrong with the things that all namespaces depend on: the hooks' keys, the copies' sources and the lookups.
func (w *Worker) checkInputs(ctx context.Context, revision *render.Revision) error {
	var errs []error
	for _, hook := range revision.Spec.Hooks {
		errs = append(errs, w.hooks.CheckKey(ctx, hook))
	}
	for _, resource := range revision.Spec.Resources {
		if c := resource.Copy; c != nil {
			objects, err := w.Inventory.Sources(ctx, render.SourceOf(c))
			if c.Selector == nil {
				_, err = render.Copied(c, render.SourceOf(c).Ref, render.Found{Objects: objects, Err: err})
			}
			errs = append(errs, err)
		}
	}
	for _, l := range revision.Lookups {
		if l.IsList() {
			_, err := w.Inventory.WatchList(ctx, l)
			errs = append(errs, err)
		}
		if l.IsList() || (l.Own && w.Inventory.PerNamespace) {
			continue
		}
		versions, err := w.Inventory.WatchLookup(ctx, l, "")
		if at := l.Scope; err == nil && !l.Own && at.Name != "" && versions.Get(mirror.Key{Namespace: at.Namespace, Name: at.Name}) == nil {
			err = l.Missing(at)
		}
		errs = append(errs, err)
	}
	errs = slices.DeleteFunc(errs, func(err error) bool { return err == nil })
	return cause.ListError(slices.CompactFunc(errs, func(a, b error) bool { return a.Error() == b.Error() })).Err()
}
