package worker

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Migrate brings what formats 1 and 2 have stored up to date, also where no run may: under a pause or a suspension.
// The jobs are those of all the Component's parts, by namespace. It calls no hook, and can be repeated.
//
// Those formats found an object elsewhere by its marks alone, so this once they are taken at their word.
func (w *Worker) Migrate(ctx context.Context, kinds []schema.GroupKind, jobs map[string]Job) error {
	if w.Inventory.PerNamespace { // such a Component has no object elsewhere
		return nil
	}
	elsewhere, shared := map[string][]string{}, sets.New[render.Ref]()
	for _, kind := range kinds {
		owned, err := w.Inventory.Owned(ctx, kind, "")
		if kindGone(err) {
			continue
		} else if err != nil {
			return err
		}
		for _, key := range owned.Keys() {
			ref, stored := render.Ref{Kind: kind, Namespace: key.Namespace, Name: key.Name}, owned.Get(key)
			if stored == nil || stored.For == "" {
				continue
			}
			if err := w.migrateMarks(ctx, jobs[stored.For], ref, stored); err != nil {
				return fmt.Errorf("migrate the marks of %s: %w", ref, err)
			}
			if stored.Shared {
				shared.Insert(ref)
			}
			if stored.Shared || stored.For != ref.Namespace {
				elsewhere[stored.For] = append(elsewhere[stored.For], ref.Key())
			}
		}
	}
	for namespace, job := range jobs {
		elsewhere[namespace] = append(elsewhere[namespace], w.sharedBy(ctx, job, shared)...)
	}
	for namespace, keys := range elsewhere {
		if err := w.recordElsewhere(ctx, namespace, jobs[namespace], keys); err != nil {
			return err
		}
	}
	return nil
}

// migrateMarks unties an object that holds data from its tenant's Namespace, unless the spec says to prune it.
func (w *Worker) migrateMarks(ctx context.Context, job Job, ref render.Ref, stored *ownership.Object) error {
	if !stored.Outdated {
		return nil
	}
	marks := stored.Marks
	if marks.Keep = !ptr.Deref(w.pruneSettings(ctx, job)(ref), false); marks.Keep && ref.Namespace != marks.For {
		marks.Owner = ""
	}
	return w.applier.Remark(ctx, ref, stored, marks)
}

// sharedBy returns the keys of the shared objects that a part renders, or of them all if it cannot be rendered now.
func (w *Worker) sharedBy(ctx context.Context, job Job, shared sets.Set[render.Ref]) (keys []string) {
	if job.Remove || len(shared) == 0 {
		return nil
	}
	objects, err := w.renderRecorded(ctx, job)
	for ref := range shared {
		if err != nil || slices.ContainsFunc(objects, func(o render.Object) bool { return o.Ref == ref && o.Owned() }) {
			keys = append(keys, ref.Key())
		}
	}
	return keys
}

// recordElsewhere takes an empty job for a namespace that has no part, or is gone.
func (w *Worker) recordElsewhere(ctx context.Context, namespace string, job Job, keys []string) error {
	if len(keys) == 0 {
		return nil
	}
	tenant := job.Tenant()
	if tenant.UID == "" {
		tenant = core.Tenant{UID: "gone-" + nsmeta.Digest([]byte(namespace)), OnboardingID: records.UnknownID}
	}
	record, err := w.records.Open(ctx, queue.Key{Component: w.Inventory.Component, Namespace: namespace}, tenant)
	if err != nil {
		return err
	}
	return w.records.SetElsewhere(ctx, record, sets.New(keys...).Insert(record.Elsewhere...))
}
