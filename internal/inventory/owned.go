package inventory

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// object is a Ref that takes less memory.
type object struct {
	kind *schema.GroupKind
	key  mirror.Key
}

func (o object) ref() render.Ref {
	return render.Ref{Kind: *o.kind, Namespace: o.key.Namespace, Name: o.key.Name}
}

// isHome reports whether the namespace that the object is in answers for it.
func (o object) isHome(stored *ownership.Object) bool {
	return stored != nil && stored.For != "" && stored.For == o.key.Namespace
}

// changed tells the parts that a change concerns. Marks can be forged, so they send work only to the
// namespace that the object is in, or to one that follows it anyway.
func (v *Inventory) changed(o object, change mirror.Change[ownership.Object]) {
	before, after := change.Old, change.New
	answered := v.index(o, change)
	if o.isHome(before) || o.isHome(after) {
		v.Tell(func() core.Event {
			return core.ObjectsCounted{Key: v.key(o.key.Namespace), Any: len(v.Inside(o.key.Namespace)) > 0}
		})
	}
	if !change.Own && answered && damaged(before, after) {
		v.tellDrift(before.For, core.Damaged)
	}
	if !change.Own && o.isHome(after) && !o.isHome(before) {
		v.tellDrift(after.For, core.Appeared)
	}
	// Namespaces that share the object must also hear of each other's writes.
	v.notify(o.ref(), false, func(follower string) bool { return !change.Own || after == nil || follower != after.For })
}

func damaged(before, after *ownership.Object) bool {
	return after == nil || after.Marks != before.Marks || after.Terminating != before.Terminating ||
		after.Fingerprint != before.Fingerprint
}

// index takes a change in, and reports whether the namespace in the old marks did answer for the object.
func (v *Inventory) index(o object, change mirror.Change[ownership.Object]) (answered bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, after, home := change.Old, change.New, o.key.Namespace
	answered = o.isHome(before) || (before != nil && v.followers.of[o.ref()].Has(before.For))
	if after != nil && after.Terminating {
		after = nil // there is nothing more to remove
	}
	if o.isHome(before) || o.isHome(after) {
		v.inside[home] = slices.DeleteFunc(v.inside[home], func(other object) bool { return other == o })
		if o.isHome(after) {
			v.inside[home] = append(v.inside[home], o)
		} else if len(v.inside[home]) == 0 {
			delete(v.inside, home)
		}
	}
	switch {
	case after != nil:
		delete(v.lost[after.For], o.ref())
	case answered && !change.Own:
		if v.lost[before.For] == nil {
			v.lost[before.For] = map[render.Ref]types.UID{}
		}
		v.lost[before.For][o.ref()] = before.UID
	}
	return answered
}

// Inside returns the known objects in a namespace that it answers for.
func (v *Inventory) Inside(namespace string) []render.Ref {
	v.mu.Lock()
	defer v.mu.Unlock()
	refs := make([]render.Ref, len(v.inside[namespace]))
	for i, o := range v.inside[namespace] {
		refs[i] = o.ref()
	}
	return refs
}

// HasKind reports whether any object of a kind is known that could still be removed.
func (v *Inventory) HasKind(kind schema.GroupKind) bool {
	for scope, m := range v.owned.All() {
		if scope.Kind == kind && slices.ContainsFunc(m.All(), func(o *ownership.Object) bool { return !o.Terminating }) {
			return true
		}
	}
	return false
}

// Lost returns the UID of an object that has left the watch, through no write of ours, and is not back.
func (v *Inventory) Lost(namespace string, ref render.Ref) types.UID {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lost[namespace][ref]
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
