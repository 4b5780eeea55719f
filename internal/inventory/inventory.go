// Package inventory watches what one Component depends on: its own objects,
// the targets of its patches, the sources of its copies and what it looks up.
package inventory

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/core"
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
	Client    *kube.Client
	// PerNamespace gives each namespace watches of its own.
	PerNamespace bool
	Relist       time.Duration
	// Tell passes an event on. It makes the event under its own lock, so that those of several watches stay in order.
	Tell func(event func() core.Event)
}

// Inventory keeps a summary of each object of ours, and of others only what it copies or looks up.
type Inventory struct {
	Config
	owned    *mirror.Set[render.Ref, ownership.Object]
	targets  *mirror.Set[render.Ref, struct{}]
	sources  *mirror.Set[render.Source, Source]
	versions *mirror.Set[render.Ref, string]

	mu sync.Mutex
	// objects lists, by onboarded namespace, those it answers for.
	objects map[string][]object
	// lost remembers objects that left the watch, in case they only lost their marks.
	lost      map[string]map[render.Ref]types.UID
	followers followers
	lookedUp  map[lookedUp]*unstructured.Unstructured
}

// object is a Ref that takes less memory.
type object struct {
	kind *schema.GroupKind
	key  mirror.Key
}

func (o object) ref() render.Ref {
	return render.Ref{Kind: *o.kind, Namespace: o.key.Namespace, Name: o.key.Name}
}

// New returns an Inventory. Each watch starts with its first use.
func New(cfg Config) *Inventory {
	return &Inventory{
		Config:   cfg,
		owned:    mirror.NewSet[render.Ref, ownership.Object](cfg.Relist),
		targets:  mirror.NewSet[render.Ref, struct{}](cfg.Relist),
		sources:  mirror.NewSet[render.Source, Source](cfg.Relist),
		versions: mirror.NewSet[render.Ref, string](cfg.Relist),
		lookedUp: map[lookedUp]*unstructured.Unstructured{},
		objects:  map[string][]object{}, lost: map[string]map[render.Ref]types.UID{}, followers: newFollowers(),
	}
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
		source, err := v.Client.Metadata(kind, scope.Namespace)
		return mirror.Config[ownership.Object]{
			Source: source.Where(v1alpha1.LabelComponent+"="+v.Component, ""),
			Trim: func(stored metav1.Object) *ownership.Object {
				if o := ownership.Read(kind, stored); o.Component == v.Component && o.Labelled {
					return &o
				}
				return nil
			},
			Changed: func(change mirror.Change[ownership.Object]) { v.changed(object{&kind, change.Key}, change) },
			Health:  func(err error) { v.tellHealth(scope.Namespace, err) },
		}, err
	})
}

func synced[K comparable, T any](ctx context.Context, v *Inventory, set *mirror.Set[K, T], key K, scope render.Ref, verbs []string,
	configure func() (mirror.Config[T], error),
) (*mirror.Mirror[T], error) {
	ctx, cancel := context.WithTimeout(ctx, syncTimeout)
	defer cancel()
	m, err := set.Get(ctx, key, configure)
	if err != nil {
		var names []string
		if scope.Name != "" {
			names = append(names, scope.Name)
		}
		return nil, fmt.Errorf("cannot watch %s: %w", scope.Kind.Kind, v.Client.WithRule(err, verbs, names...))
	}
	return m, nil
}

func (v *Inventory) changed(o object, change mirror.Change[ownership.Object]) {
	before, after := change.Old, change.New
	v.index(o, change)
	for _, side := range []*ownership.Object{before, after} {
		if side != nil {
			v.Tell(func() core.Event { return v.count(side.For) })
		}
	}
	switch {
	case change.Own:
	case before == nil && after != nil:
		v.tellDrift(after.For, core.Appeared)
	case before != nil && (after == nil || after.Marks != before.Marks || after.Terminating != before.Terminating || after.Fields < before.Fields):
		v.tellDrift(before.For, core.Damaged)
	}
	// Namespaces that share the object must also hear of each other's writes.
	v.notify(o.ref(), false, func(follower string) bool { return !change.Own || after == nil || follower != after.For })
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

func (v *Inventory) count(namespace string) core.ObjectsCounted {
	v.mu.Lock()
	defer v.mu.Unlock()
	counted := core.ObjectsCounted{Key: v.key(namespace)}
	for _, o := range v.objects[namespace] {
		inside := o.key.Namespace == namespace
		counted.Inside, counted.Elsewhere = counted.Inside || inside, counted.Elsewhere || !inside
	}
	return counted
}

func (v *Inventory) index(o object, change mirror.Change[ownership.Object]) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, after := change.Old, change.New
	if after != nil && after.Terminating {
		after = nil // there is nothing more to remove
	}
	if before != nil && (after == nil || after.For != before.For) {
		v.objects[before.For] = slices.DeleteFunc(v.objects[before.For], func(other object) bool { return other == o })
		if len(v.objects[before.For]) == 0 {
			delete(v.objects, before.For)
		}
	}
	if after != nil && !slices.Contains(v.objects[after.For], o) {
		v.objects[after.For] = append(v.objects[after.For], o)
	}
	if after != nil {
		delete(v.lost[after.For], o.ref())
	}
	if before != nil && after == nil && !change.Own {
		if v.lost[before.For] == nil {
			v.lost[before.For] = map[render.Ref]types.UID{}
		}
		v.lost[before.For][o.ref()] = before.UID
	}
}

// Objects returns the known objects that a namespace answers for.
func (v *Inventory) Objects(namespace string) []render.Ref {
	v.mu.Lock()
	defer v.mu.Unlock()
	refs := make([]render.Ref, len(v.objects[namespace]))
	for i, o := range v.objects[namespace] {
		refs[i] = o.ref()
	}
	return refs
}

// HasKind reports whether any object of a kind is known.
func (v *Inventory) HasKind(kind schema.GroupKind) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, objects := range v.objects {
		if slices.ContainsFunc(objects, func(o object) bool { return *o.kind == kind }) {
			return true
		}
	}
	return false
}

// WasOurs reports whether this very object was ours until its marks were taken off.
func (v *Inventory) WasOurs(namespace string, ref render.Ref, uid types.UID) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lost[namespace][ref] == uid
}

// Lost reports whether an object has left the watch, through no write of ours, and is not back.
func (v *Inventory) Lost(namespace string, ref render.Ref) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lost[namespace][ref] != ""
}

// ForgetLost forgets what a namespace has lost, but for the objects that it still wants. One of those may have been lost again just now.
func (v *Inventory) ForgetLost(namespace string, wanted []render.Object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.lost[namespace], func(ref render.Ref, _ types.UID) bool {
		return !slices.ContainsFunc(wanted, func(o render.Object) bool { return o.Ref == ref && o.Owned() })
	})
	if len(v.lost[namespace]) == 0 {
		delete(v.lost, namespace)
	}
}

// Forget drops what is kept for a namespace that has left, and stops its own watches.
func (v *Inventory) Forget(namespace string) {
	v.Unfollow(namespace)
	v.ForgetLost(namespace, nil)
	if v.PerNamespace {
		inNamespace := func(scope render.Ref) bool { return scope.Namespace == namespace }
		v.owned.Stop(inNamespace)
		v.targets.Stop(inNamespace)
	}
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
	for _, revision := range revisions {
		owned.Insert(revision.Kinds()...)
		targets.Insert(revision.Targets()...)
		sources.Insert(revision.Sources()...)
		for _, l := range revision.Lookups {
			lookups.Insert(l.Scope)
		}
	}
	v.owned.Stop(func(scope render.Ref) bool { return !owned.Has(scope.Kind) })
	v.targets.Stop(func(scope render.Ref) bool { return !targets.Has(scope.Kind) })
	v.sources.Stop(func(source render.Source) bool { return !sources.Has(source) })
	v.versions.Stop(func(scope render.Ref) bool { return !lookups.Has(scope) })
	v.mu.Lock()
	defer v.mu.Unlock()
	maps.DeleteFunc(v.lookedUp, func(key lookedUp, _ *unstructured.Unstructured) bool { return v.followers.of[key.Ref] == nil })
}

// Close stops every watch.
func (v *Inventory) Close() {
	v.owned.Close()
	v.targets.Close()
	v.sources.Close()
	v.versions.Close()
}
