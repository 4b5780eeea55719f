package records

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// SetElsewhere stores the keys, if the record has others.
func (s *Store) SetElsewhere(ctx context.Context, record *Record, keys sets.Set[string]) error {
	if keys.Equal(sets.New(record.Elsewhere...)) {
		return nil
	}
	record.Elsewhere = sets.List(keys)
	return s.Save(ctx, record)
}

// SetLeaving has Sharer pass over a part for these objects. A part says so before it asks, so that of two
// which leave an object at once, at least one finds that it is the last.
func (s *Store) SetLeaving(key queue.Key, refs []render.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.leaving, key)
	for _, ref := range refs {
		s.leaving[key] = append(s.leaving[key], ref.Key())
	}
}

// Sharer returns another namespace whose part has an object on record, if there is one: the preferred one if it does.
func (s *Store) Sharer(key queue.Key, ref render.Ref, preferred string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	object := ref.Key()
	shares := func(r *Record) bool {
		return r.Component == key.Component && r.Key != key && slices.Contains(r.Elsewhere, object) && !slices.Contains(s.leaving[r.Key], object)
	}
	if slices.ContainsFunc(s.byNamespace[preferred], shares) {
		return preferred
	}
	for namespace, all := range s.byNamespace {
		if slices.ContainsFunc(all, shares) {
			return namespace
		}
	}
	return ""
}

// Wanting returns, for each other Component that has an object on record, the first namespace that it has it for.
func (s *Store) Wanting(key queue.Key, ref render.Ref) []string {
	first, object := map[string]string{}, ref.Key()
	for _, r := range s.All() {
		if known, ok := first[r.Component]; r.Component != key.Component && (!ok || r.Namespace < known) && slices.Contains(r.Elsewhere, object) {
			first[r.Component] = r.Namespace
		}
	}
	return slices.Sorted(maps.Values(first))
}
