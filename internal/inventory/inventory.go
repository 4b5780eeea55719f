// Package inventory watches what one Component depends on: its own objects,
// the targets of its patches, the sources of its copies and what it looks up.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// syncTimeout bounds the wait for a first list.
const syncTimeout = time.Minute

// Config sets up an Inventory.
type Config struct {
	Component string
	// Client has the Component's rights, and Server nsonboard's own.
	Client, Server *kube.Client
	Board          *Board
	// PerNamespace gives each namespace watches of its own.
	PerNamespace bool
	Relist       time.Duration
	// Tell passes an event on. It makes the event under its own lock, so that those of several watches stay in order.
	Tell func(event func() core.Event)
}

// Inventory keeps a summary of each object of ours, and of others only what it copies or looks up.
type Inventory struct {
	Config
	owned             *mirror.Set[render.Ref, ownership.Object]
	targets, awaiting *mirror.Set[render.Ref, struct{}]
	homes             *mirror.Set[render.Source, struct{}]
	sources           *mirror.Set[render.Source, source]
	versions          *mirror.Set[lookupWatch, seen]
	lists             *mirror.Set[listWatch, listed]

	mu sync.Mutex
	// inside lists, by namespace, the objects in it that it answers for. Those elsewhere are on its record.
	inside map[string][]object
	// lost remembers objects that left the watch, in case they only lost their marks.
	lost map[string]map[render.Ref]*ownership.Object
	// readers are those who look an object up or copy it.
	followers, readers followers
	lookedUp           map[lookedUp]reading
	// fields holds, by a lookup's scope, the paths that any revision has read.
	fields  map[render.Ref][][]string
	awaited map[render.Ref]awaited
}

// New returns an Inventory. Each watch starts with its first use.
func New(cfg Config) *Inventory {
	v := &Inventory{
		Config:   cfg,
		owned:    mirror.NewSet[render.Ref, ownership.Object](cfg.Relist),
		targets:  mirror.NewSet[render.Ref, struct{}](cfg.Relist),
		awaiting: mirror.NewSet[render.Ref, struct{}](cfg.Relist),
		homes:    mirror.NewSet[render.Source, struct{}](cfg.Relist),
		sources:  mirror.NewSet[render.Source, source](cfg.Relist),
		versions: mirror.NewSet[lookupWatch, seen](cfg.Relist),
		lists:    mirror.NewSet[listWatch, listed](cfg.Relist),
		lookedUp: map[lookedUp]reading{}, awaited: map[render.Ref]awaited{},
		inside: map[string][]object{}, lost: map[string]map[render.Ref]*ownership.Object{}, followers: newFollowers(), readers: newFollowers(), fields: map[render.Ref][][]string{},
	}
	v.Board.set(v, true)
	return v
}

// scope names the watch that covers a kind for an onboarded namespace.
func (v *Inventory) scope(kind schema.GroupKind, namespace string) render.Ref {
	if !v.PerNamespace {
		namespace = ""
	}
	return render.Ref{Kind: kind, Namespace: namespace}
}

// Owned returns the synced mirror of our objects of a kind, as far as they concern a namespace.
func (v *Inventory) Owned(ctx context.Context, kind schema.GroupKind, namespace string) (*mirror.Mirror[ownership.Object], error) {
	scope := v.scope(kind, namespace)
	return synced(ctx, v, v.owned, scope, scope, kube.OwnVerbs, func() (mirror.Config[ownership.Object], error) {
		return mirror.Config[ownership.Object]{
			Source:   v.Client.CheapObjects(kind, scope.Namespace).Where(v1alpha1.LabelComponent+"="+v.Component, ""),
			PageSize: kube.PageSize(kind),
			Trim: func(stored metav1.Object) *ownership.Object {
				if o := fields.Summarize(kind, stored); o.Component == v.Component && o.Watched() {
					o.Leaves = o.Leaves.IfFew()
					return &o
				}
				return nil
			},
			Changed: func(change mirror.Change[ownership.Object]) { v.changed(object{&kind, change.Key}, change) },
			Health:  func(err error) { v.tellHealth(scope.Namespace, err) },
		}, v.Client.CheckScope(kind, scope.Namespace)
	})
}

func synced[K comparable, T any](ctx context.Context, v *Inventory, set *mirror.Set[K, T], key K, scope render.Ref, verbs []string,
	configure func() (mirror.Config[T], error),
) (*mirror.Mirror[T], error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	m, err := set.Get(ctx, key, configure)
	if err != nil {
		err = cause.InNamespace(scope.Namespace, v.Client.WithRule(err, verbs, strings.Fields(scope.Name)...))
		return nil, fmt.Errorf("cannot watch %s: %w", scope.Kind.Kind, err)
	}
	return m, nil
}

func (v *Inventory) key(namespace string) queue.Key {
	return queue.Key{Component: v.Component, Namespace: namespace}
}

func (v *Inventory) tellDrift(namespace string, drift core.Drift) {
	v.Tell(func() core.Event { return core.Drifted{Key: v.key(namespace), Drift: drift} })
}

func (v *Inventory) tellHealth(namespace string, err error) {
	v.Tell(func() core.Event { return core.WatchChanged{Key: v.key(namespace), Err: err} })
}

// Forget drops what is kept for a namespace that has left, and stops its own watches.
func (v *Inventory) Forget(namespace string) {
	v.Unfollow(namespace)
	if v.PerNamespace {
		inNamespace := func(scope render.Ref) bool { return scope.Namespace == namespace }
		v.owned.Stop(inNamespace)
		v.targets.Stop(inNamespace)
		v.awaiting.Stop(inNamespace)
		v.versions.Stop(func(w lookupWatch) bool { return w.tenant == namespace })
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.lost, namespace)
	maps.DeleteFunc(v.awaited, func(_ render.Ref, a awaited) bool { return a.namespace == namespace })
}

// RecordedKinds returns the kinds of which a Component may have objects. It may be nil.
func RecordedKinds(c *v1alpha1.Component) (kinds []schema.GroupKind) {
	if c != nil {
		for _, name := range c.Status.Kinds {
			kinds = append(kinds, schema.ParseGroupKind(name))
		}
	}
	return kinds
}

// Retain stops the watches that neither the revisions in use nor the objects that are left need.
func (v *Inventory) Retain(c *v1alpha1.Component, revisions map[string]*render.Revision) {
	owned, targets, sources, lookups := sets.New(RecordedKinds(c)...), sets.New[schema.GroupKind](), sets.New[render.Source](), sets.New[render.Ref]()
	lists := sets.New[listWatch]()
	for _, revision := range revisions {
		owned.Insert(revision.Kinds()...)
		targets.Insert(revision.Targets()...)
		sources.Insert(revision.Sources()...)
		for _, l := range revision.Lookups {
			if l.IsList() {
				lists.Insert(listWatchOf(l))
			} else {
				lookups.Insert(l.Scope)
			}
		}
	}
	v.owned.Stop(func(scope render.Ref) bool { return !owned.Has(scope.Kind) })
	v.targets.Stop(func(scope render.Ref) bool { return !targets.Has(scope.Kind) })
	v.awaiting.Stop(func(scope render.Ref) bool { return !owned.Has(scope.Kind) })
	v.homes.Stop(func(source render.Source) bool { return !sources.Has(source) })
	v.sources.Stop(func(source render.Source) bool { return !sources.Has(source) })
	v.versions.Stop(func(w lookupWatch) bool { return !lookups.Has(w.scope) })
	v.lists.Stop(func(w listWatch) bool { return !lists.Has(w) })
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.fields, func(scope render.Ref, _ [][]string) bool { return !lookups.Has(scope) })
	maps.DeleteFunc(v.lookedUp, func(key lookedUp, _ reading) bool { return v.readers.of[key.Ref] == nil })
}

// Close stops every watch.
func (v *Inventory) Close() {
	v.owned.Close()
	v.targets.Close()
	v.sources.Close()
	v.versions.Close()
	v.lists.Close()
	v.awaiting.Close()
	v.homes.Close()
	v.Board.set(v, false)
}
