package render

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

// Input is all that a revision is rendered from.
type Input struct {
	Namespace nsmeta.Inputs
	// Audience is the Component's. A patch of the Namespace must not take it out of that.
	Audience nsmeta.Audience
	// Hooks holds each hook's outputs.
	Hooks map[string]map[string]string
	// Lookups holds the objects of spec.lookups, by the lookups' names.
	Lookups map[string]any
	Sources map[Source]Found
	Clock   *Clock
	// ClusterScoped holds those of the revision's kinds that live in no namespace.
	ClusterScoped []schema.GroupKind
}

// Found is what a Source holds, by name, or else why that is not known. An error fails only the copies.
type Found struct {
	Objects map[string]map[string]any
	Err     error
}

// Reader is where an Input comes from: the server's watches, a command's lists, or files.
// What it returns must not be changed.
type Reader interface {
	// LookUp returns nil if there is no such object.
	LookUp(l Lookup, ref Ref) (map[string]any, error)
	// List returns the objects of which l.Holds the selector, as AsListed gives them.
	List(l Lookup, selector string, ns nsmeta.Inputs) (byName map[string]map[string]any, err error)
	Sources(from Source) (byName map[string]map[string]any, err error)
	// Namespaced takes a kind that the cluster lacks for namespaced, so that only its own objects fail for it.
	Namespaced(kind schema.GroupKind) (bool, error)
}

// Read gathers a namespace's Input, but for the hooks' outputs.
func (r *Revision) Read(ns nsmeta.Inputs, audience nsmeta.Audience, now time.Time, from Reader) (Input, error) {
	in := Input{Namespace: ns, Audience: audience, Clock: &Clock{Now: now}, Lookups: map[string]any{}, Sources: map[Source]Found{}}
	if err := r.lookUp(in, from); err != nil {
		return in, err
	}
	for _, source := range r.Sources() {
		objects, err := from.Sources(source)
		in.Sources[source] = Found{objects, err}
	}
	for _, res := range r.resources {
		if namespaced, err := from.Namespaced(res.kind.GroupKind()); err != nil {
			return in, &FieldError{res.path, err}
		} else if !namespaced {
			in.ClusterScoped = append(in.ClusterScoped, res.kind.GroupKind())
		}
	}
	return in, nil
}

// Reads reports whether a lookup or a copy could read an object, for some namespace. One that names no namespace may be in any.
func (r *Revision) Reads(ref Ref) bool {
	covers := func(scope Ref, anywhere bool) bool {
		return scope.Kind == ref.Kind && (scope.Name == "" || scope.Name == ref.Name) && (scope.Namespace == ref.Namespace || anywhere || ref.Namespace == "")
	}
	return slices.ContainsFunc(r.Lookups, func(l Lookup) bool { return covers(l.Scope, l.Own) }) ||
		slices.ContainsFunc(r.Sources(), func(from Source) bool { return covers(from.Ref, false) })
}
