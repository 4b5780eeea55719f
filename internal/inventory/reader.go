package inventory

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/render"
)

// Reader reads a namespace's inputs from the watches. The namespace then follows what it has read.
func (v *Inventory) Reader(ctx context.Context, namespace string) render.Reader {
	return reader{ctx, v, namespace}
}

type reader struct {
	ctx       context.Context
	inventory *Inventory
	namespace string
}

func (r reader) LookUp(l render.Lookup, ref render.Ref) (map[string]any, error) {
	return r.inventory.lookUp(r.ctx, r.namespace, l, ref)
}

func (r reader) Sources(from render.Source) (map[string]map[string]any, error) {
	r.inventory.Follow(r.namespace, from.Ref)
	return r.inventory.Sources(r.ctx, from)
}

func (r reader) Namespaced(kind schema.GroupKind) (bool, error) {
	return r.inventory.Client.NamespacedIfServed(kind)
}
