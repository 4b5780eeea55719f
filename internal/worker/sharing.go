package worker

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// followElsewhere returns the keys of the rendered objects that are outside the namespace or shared, and has the
// namespace follow them. Their marks cannot be trusted to lead to it, so its record holds them.
func (r *Run) followElsewhere(ctx context.Context) sets.Set[string] {
	keys, namespace := sets.New[string](), r.job.Key.Namespace
	for _, o := range r.objects {
		if !o.Owned() || o.Ref.Name == "" || r.unwatched[o.Ref.Kind] != nil {
			continue
		}
		// Where the watch has just broken, the object counts as shared: that removes nothing.
		stored, err := r.stored(ctx, r.job, o.Ref)
		if o.Ref.Namespace != namespace || err != nil || (stored != nil && (stored.Shared || stored.For != namespace)) {
			keys.Insert(o.Ref.Key())
			r.Inventory.Follow(namespace, o.Ref)
		}
	}
	return keys
}

// holdersHash tells how the namespace that answers for an object renders it.
func (r *Run) holdersHash(ctx context.Context, ref render.Ref) map[string]string {
	holder, held := r.holders[ref]
	if !held {
		return nil
	}
	job, served := r.others.Holders[holder]
	if !served {
		return map[string]string{holder: ""}
	}
	hash, err := r.hashIn(ctx, job, ref)
	if err != nil { // which its own part reports
		hash = decide.Unrenderable
	}
	return map[string]string{holder: hash}
}

// hashIn is empty if the job does not render the object.
func (w *Worker) hashIn(ctx context.Context, job Job, ref render.Ref) (string, error) {
	objects, err := w.renderRecorded(ctx, job)
	for _, o := range objects {
		if o.Ref == ref && o.Owned() {
			hash, err := ownership.HashOf(o)
			return hash, cmp.Or(o.Err, err)
		}
	}
	return "", err
}
