package inventory

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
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
	r.follow(ref)
	return r.inventory.lookUp(r.ctx, r.namespace, l, ref)
}

func (r reader) List(l render.Lookup, selector string, ns nsmeta.Inputs) (map[string]map[string]any, error) {
	r.follow(listRef(l, selector))
	return r.inventory.list(r.ctx, l, selector, ns)
}

func (r reader) Sources(from render.Source) (map[string]map[string]any, error) {
	r.follow(from.Ref)
	return r.inventory.Sources(r.ctx, from)
}

func (r reader) Namespaced(kind schema.GroupKind) (bool, error) {
	return r.inventory.Client.NamespacedIfServed(kind)
}

func (r reader) follow(ref render.Ref) {
	r.inventory.mu.Lock()
	defer r.inventory.mu.Unlock()
	r.inventory.readers.add(r.namespace, ref)
}

func (v *Inventory) tellReaders(ref render.Ref, change core.Change) {
	v.mu.Lock()
	namespaces := v.readers.all(ref)
	v.mu.Unlock()
	if change.Input = ref.String(); len(namespaces) > 0 {
		v.Tell(func() core.Event {
			return core.InputChanged{Component: v.Component, Namespaces: namespaces, Change: change}
		})
	}
}

// FreshReader is Reader, but has each object that a budget is worked out from as the API server gave it after a time.
// In a burst, one request so serves all of a team that are waiting their turn.
func (v *Inventory) FreshReader(ctx context.Context, namespace string, since time.Time) render.Reader {
	return freshReader{reader{ctx, v, namespace}, since}
}

type freshReader struct {
	reader
	since time.Time
}

func (r freshReader) LookUp(l render.Lookup, ref render.Ref) (map[string]any, error) {
	if _, simulated := kube.DryRunOf(r.ctx).Object(ref); simulated || !l.InBudget || ref.Name == "" {
		return r.reader.LookUp(l, ref)
	}
	if read := r.inventory.kept(l, ref); read.fetched.After(r.since) {
		return read.object, read.err
	}
	return r.inventory.fetch(r.ctx, l, ref)
}
