package inventory

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// listed is an object that a lookup's list may hold.
type listed struct {
	// selector is the one list's that holds it, since the keys of matchLabels are constant.
	selector string
	object   map[string]any
}

// listWatch has the keys of matchLabels, with commas.
type listWatch struct {
	scope         render.Ref
	version, keys string
}

func listWatchOf(l render.Lookup) listWatch {
	return listWatch{l.Scope, l.Version, strings.Join(l.Keys, ",")}
}

// listRef stands for one list among the objects that namespaces read.
func listRef(l render.Lookup, selector string) render.Ref {
	l.Scope.Name = "{" + selector + "}"
	return l.Scope
}

// WatchList returns the synced mirror of the objects that have a list's label keys.
func (v *Inventory) WatchList(ctx context.Context, l render.Lookup) (*mirror.Mirror[listed], error) {
	key := listWatchOf(l)
	return synced(ctx, v, v.lists, key, l.Scope, kube.ReadVerbs, func() (mirror.Config[listed], error) {
		return mirror.Config[listed]{
			Source: v.Client.Objects(l.Scope.Kind, l.Scope.Namespace).Where(key.keys, ""), PageSize: kube.PageSize(l.Scope.Kind),
			Trim: func(stored metav1.Object) *listed {
				object, _ := stored.(*unstructured.Unstructured)
				if selector, ok := l.ListOf(object); ok {
					return &listed{selector, render.AsListed(object)}
				}
				return nil
			},
			Index: func(each *listed) string { return each.selector },
			Changed: func(change mirror.Change[listed]) {
				if change.First || reflect.DeepEqual(change.Old, change.New) {
					return
				}
				for _, each := range []*listed{change.Old, change.New} {
					if each != nil {
						v.tellReaders(listRef(l, each.selector), core.Change{Trigger: queue.TriggerLookup})
					}
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, v.checkLookup(l)
	})
}

// list returns the objects of one list. The namespace's own watch may be ahead of this one, so it is read if it should be among them, and is not.
func (v *Inventory) list(ctx context.Context, l render.Lookup, selector string, ns nsmeta.Inputs) (map[string]map[string]any, error) {
	m, err := v.WatchList(ctx, l)
	if err != nil {
		return nil, err
	}
	self, key := render.Ref{Kind: l.Scope.Kind, Name: ns.Name}, mirror.Key{Name: ns.Name}
	if own, ok := l.SelectorOf(ns.Labels); ok && own == selector && self.IsNamespace(ns.Name) && kube.DryRunOf(ctx) == nil && cmp.Or(m.Get(key), &listed{}).selector != selector {
		err := m.Write(key, func() (metav1.Object, error) { return v.Client.Handle(self, l.Version, kube.ReadVerbs).Get(ctx) })
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read %s: %w", self, err)
		}
	}
	objects := map[string]map[string]any{}
	for key, each := range m.Indexed(selector) {
		objects[key.Name] = each.object
	}
	for ref, object := range kube.DryRunOf(ctx).In(l.Scope.Namespace) {
		if ref.Kind != l.Scope.Kind {
			continue
		}
		if delete(objects, ref.Name); l.Holds(selector, object) {
			objects[ref.Name] = render.AsListed(object.DeepCopy())
		}
	}
	return objects, nil
}
