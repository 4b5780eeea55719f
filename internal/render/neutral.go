package render

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// Neutral is how a part comes out without what its tenant is free to write. That tells whose fault a failure is.
type Neutral struct {
	// Works means that it renders, from the same objects of the platform's.
	Works   bool
	Objects []Object
	// Clock tells of the times that a failure has kept the part from seeing.
	Clock Clock
}

// Differs reports whether the tenant has had a say in an object.
func (n Neutral) Differs(o Object) bool {
	return n.Works && !slices.ContainsFunc(n.Objects, func(other Object) bool { return reflect.DeepEqual(other.Content, o.Content) })
}

// WithoutTenant renders a part without the tenant's own objects, and with the default for each parameter that is free text or not allowed.
func (r *Revision) WithoutTenant(given Input, from Reader) Neutral {
	ns, differs := given.Namespace, slices.ContainsFunc(r.Lookups, func(l Lookup) bool { return l.Own })
	ns.Labels, ns.Annotations = labels.Merge(ns.Labels, nil), labels.Merge(ns.Annotations, nil)
	for _, p := range r.Parameters {
		kind, key := p.Source()
		set := map[string]map[string]string{"label": ns.Labels, "annotation": ns.Annotations}[kind]
		value, present := set[key]
		switch chosen := present && p.Allows(value) && len(p.Enum) > 0; {
		case !chosen && present && p.Default != nil:
			set[key], differs = *p.Default, true
		case !chosen && p.Default == nil && len(p.Enum) > 0:
			set[key], differs = p.Enum[0], true
		}
	}
	if !differs {
		return Neutral{Clock: *given.Clock}
	}
	in, err := r.Read(ns, given.Audience, given.Clock.Now, withoutOwn{from})
	var objects []Object
	if in.Hooks = given.Hooks; err == nil {
		objects, err = r.Render(in)
	}
	// Another value may have led to other objects, and then the fault may be in those.
	sameObjects := !slices.ContainsFunc(r.Lookups, func(l Lookup) bool {
		return !l.Own && !reflect.DeepEqual(in.Lookups[l.spec.Name], given.Lookups[l.spec.Name])
	})
	return Neutral{sameObjects && (err == nil || cause.BlameOf(err) == cause.TenantInput), objects, *in.Clock}
}

type withoutOwn struct{ Reader }

func (w withoutOwn) LookUp(l Lookup, ref Ref) (object map[string]any, err error) {
	if !l.Own {
		object, err = w.Reader.LookUp(l, ref)
	}
	return object, err
}
