package worker

import (
	"context"

	"k8s.io/apimachinery/pkg/util/sets"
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
