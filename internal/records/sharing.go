package records

import (
	"context"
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
	shares := func(other queue.Key) bool {
		return other.Component == key.Component && other != key && !slices.Contains(s.leaving[other], object) &&
			slices.ContainsFunc(s.byKey[other], func(r *Record) bool { return slices.Contains(r.Elsewhere, object) })
	}
	if shares(queue.Key{Component: key.Component, Namespace: preferred}) {
		return preferred
	}
	for other := range s.byKey {
		if shares(other) {
			return other.Namespace
		}
	}
	return ""
}
