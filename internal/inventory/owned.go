package inventory

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/budget"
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

func (o object) quota(stored *ownership.Object) *budget.Quota {
	if !o.isHome(stored) {
		return nil
	}
	return stored.Quota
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
	if was, is := o.quota(before), o.quota(after); (was != nil || is != nil) && (was == nil || is == nil || before.ResourceVersion != after.ResourceVersion) {
		v.Tell(func() core.Event { return core.QuotaChanged{Key: v.key(o.key.Namespace), Name: o.key.Name, Quota: is} })
	}
	if !change.Own && answered && damaged(before, after) {
		v.tellDrift(before.For, core.Damaged)
	}
	if !change.Own && o.isHome(after) && !o.isHome(before) {
		v.tellDrift(after.For, core.Appeared)
	}
	// Namespaces that share the object must also hear of each other's writes.
	v.notify(o.ref(), func(follower string) bool { return !change.Own || after == nil || follower != after.For })
	v.notifyOthers(o.ref())
}

func damaged(before, after *ownership.Object) bool {
	return after == nil || after.Marks != before.Marks || after.Terminating != before.Terminating ||
		after.Fingerprint != before.Fingerprint || (after.Quota != nil && after.Quota.Scoped)
}

// index takes a change in, and reports whether the namespace in the old marks did answer for the object.
func (v *Inventory) index(o object, change mirror.Change[ownership.Object]) (answered bool) {
	v.mu.Lock()
	defer v.mu.Unlock()
	before, after, home := change.Old, change.New, o.key.Namespace
	answered = o.isHome(before) || (before != nil && v.followers.of[o.ref()].Has(before.For))
	if o.isHome(before) || o.isHome(after) {
		v.inside[home] = slices.DeleteFunc(v.inside[home], func(other object) bool { return other == o })
		if o.isHome(after) {
			v.inside[home] = append(v.inside[home], o)
		} else if len(v.inside[home]) == 0 {
			delete(v.inside, home)
		}
	}
	switch {
	case after != nil && !after.Terminating:
		v.forgetLost(after.For, o.ref())
	case answered && !change.Own:
		if v.lost[before.For] == nil {
			v.lost[before.For] = map[render.Ref]*ownership.Object{}
		}
		v.lost[before.For][o.ref()] = before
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

// HasKind reports whether any object of a kind is known.
func (v *Inventory) HasKind(kind schema.GroupKind) bool {
	for scope, m := range v.owned.All() {
		if scope.Kind == kind && len(m.Keys()) > 0 {
			return true
		}
	}
	return false
}

// Lost returns, as they last were, the objects that have left the watch through no write of ours, and are not back.
func (v *Inventory) Lost(namespace string) map[render.Ref]*ownership.Object {
	v.mu.Lock()
	defer v.mu.Unlock()
	return maps.Clone(v.lost[namespace])
}

// ForgetLost forgets one of those, unless it has been lost again since.
func (v *Inventory) ForgetLost(ref render.Ref, was *ownership.Object) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.lost[was.For][ref] == was {
		v.forgetLost(was.For, ref)
	}
}

func (v *Inventory) forgetLost(namespace string, ref render.Ref) {
	if delete(v.lost[namespace], ref); len(v.lost[namespace]) == 0 {
		delete(v.lost, namespace)
	}
}
