package render

import (
	"regexp"
	"slices"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// These tell what a revision says of an object that it may not render.

// MayMake reports whether a resource could give the object, for some namespace.
func (r *Revision) MayMake(ref Ref) bool { return r.mayName(ref, false) }

// MayPatch reports whether a resource could patch the object, for some namespace.
func (r *Revision) MayPatch(ref Ref) bool { return r.mayName(ref, true) }

func (r *Revision) mayName(ref Ref, patch bool) bool {
	return r != nil && slices.ContainsFunc(r.resources, func(res *resource) bool {
		return (res.spec.Mode == v1alpha1.ModePatch) == patch && res.mayName(ref)
	})
}

// FollowsData reports whether a lookup or a copy's selector could decide if a namespace has the object.
func (r *Revision) FollowsData(ref Ref, isCopy bool) bool {
	return r != nil && slices.ContainsFunc(r.resources, func(res *resource) bool {
		return res.followsData && res.mayName(ref) && (isCopy || res.spec.Copy == nil)
	})
}

func (r *resource) mayName(ref Ref) bool {
	return r.kind.GroupKind() == ref.Kind && r.names.MatchString(ref.Name)
}

// readNames works out, from the compiled body, which names the resource can give and what they depend on.
func (r *resource) readNames() {
	deciding, pattern := []*expression{r.when, r.forEach}, ""
	metadata, _ := r.body.at("metadata").(mapNode)
	for _, key := range []string{"namespace", "name"} {
		text, isText := metadata.at(key).(*textNode)
		if pattern = ""; !isText {
			continue
		}
		for _, p := range text.pieces {
			if pattern += regexp.QuoteMeta(p.literal); p.expression != nil {
				deciding, pattern = append(deciding, p.expression), pattern+".*"
			}
		}
	}
	if r.name == "" { // a selector gives it
		pattern = ".*"
	}
	r.names = regexp.MustCompile("(?s)^" + pattern + "$")
	r.followsData = r.spec.Mode != v1alpha1.ModePatch &&
		(r.name == "" || slices.ContainsFunc(deciding, func(e *expression) bool { return e != nil && e.readsLookups }))
}

func (n mapNode) at(key string) node {
	for _, entry := range n {
		if entry.key.literal() == key {
			return entry.value
		}
	}
	return nil
}

// Prune returns the prune setting of a resource that names the object, whatever its when says. Of several, false wins.
// A name that an expression or a selector gives counts only if it is among the rendered objects.
func (r *Revision) Prune(ref Ref, rendered []Object) (prune *bool) {
	for _, res := range r.resources {
		if res.kind.GroupKind() != ref.Kind || res.spec.Prune == nil || (prune != nil && !*prune) {
			continue
		}
		if (res.name == ref.Name && isConstant(res.name)) ||
			slices.ContainsFunc(rendered, func(o Object) bool { return o.Ref == ref && o.resource == res }) {
			prune = res.spec.Prune
		}
	}
	return prune
}

// SetsPrune reports whether Prune could return anything but nil.
func (r *Revision) SetsPrune() bool {
	return r != nil && slices.ContainsFunc(r.resources, func(res *resource) bool { return res.spec.Prune != nil })
}
