package inventory

import (
	"slices"
	"sync"

	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Board lets Components see each other's objects, since each watches only those with its own label.
type Board struct {
	mu sync.Mutex
	// all is replaced, never changed.
	all []*Inventory
}

func (b *Board) set(v *Inventory, present bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.all = slices.DeleteFunc(slices.Clone(b.all), func(other *Inventory) bool { return other == v }); present {
		b.all = append(b.all, v)
	}
}

func (b *Board) inventories() []*Inventory {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.all
}

// Anothers returns an object if another Component's watch shows it. The namespace then follows it.
func (v *Inventory) Anothers(namespace string, ref render.Ref) *ownership.Object {
	key := mirror.Key{Namespace: ref.Namespace, Name: ref.Name}
	for _, other := range v.Board.inventories() {
		if m := other.owned.Running(other.scope(ref.Kind, ref.Namespace)); m != nil && other.Component != v.Component && m.Get(key) != nil {
			v.Follow(namespace, ref)
			return m.Get(key)
		}
	}
	return nil
}

func (v *Inventory) notifyOthers(ref render.Ref) {
	for _, other := range v.Board.inventories() {
		if other.Component != v.Component {
			other.notify(ref, everyone)
		}
	}
}
