package render

import (
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/cause"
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

// WithoutTenant renders a part that has failed once more: without the tenant's own objects, and with the default
// for each parameter that is free text or not allowed. It reports whether that works, so that the fault is the
// tenant's. The Clock tells of the times that the failure has kept the part from seeing.
func (r *Revision) WithoutTenant(failed Input, from Reader) (works bool, clock Clock) {
	ns, differs := failed.Namespace, slices.ContainsFunc(r.Lookups, func(l Lookup) bool { return l.Own })
	ns.Labels, ns.Annotations = labels.Merge(ns.Labels, nil), labels.Merge(ns.Annotations, nil)
	for _, p := range r.Parameters {
		kind, key := p.Source()
		set := map[string]map[string]string{"label": ns.Labels, "annotation": ns.Annotations}[kind]
		value, given := set[key]
		switch chosen := given && p.Allows(value) && len(p.Enum) > 0; {
		case !chosen && given && p.Default != nil:
			set[key], differs = *p.Default, true
		case !chosen && p.Default == nil && len(p.Enum) > 0:
			set[key], differs = p.Enum[0], true
		}
	}
	if !differs {
		return false, *failed.Clock
	}
	in, err := r.Read(ns, failed.Audience, failed.Clock.Now, withoutOwn{from})
	if in.Hooks = failed.Hooks; err == nil {
		_, err = r.Render(in)
	}
	// Another value may have led to other objects, and then the fault may be in those.
	sameObjects := !slices.ContainsFunc(r.Lookups, func(l Lookup) bool {
		return !l.Own && !reflect.DeepEqual(in.Lookups[l.spec.Name], failed.Lookups[l.spec.Name])
	})
	return sameObjects && (err == nil || cause.BlameOf(err) == cause.TenantInput), *in.Clock
}

type withoutOwn struct{ Reader }

func (w withoutOwn) LookUp(l Lookup, ref Ref) (object map[string]any, err error) {
	if !l.Own {
		object, err = w.Reader.LookUp(l, ref)
	}
	return object, err
}
