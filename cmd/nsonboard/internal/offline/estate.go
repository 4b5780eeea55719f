package offline

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// estate is what a set of files gives its namespaces.
type estate struct {
	components map[string]*render.Component
	// namespaces holds those that have opted in, and exists all.
	namespaces map[string]nsmeta.Inputs
	exists     sets.Set[string]
	parts      map[queue.Key]*part
	// owned holds each object but the patches, as each part renders it.
	owned   map[render.Ref][]Object
	ledgers map[string]*budget.Ledger
}

// part has its objects even with an error, unless it can't be rendered at all.
type part struct {
	objects  []render.Object
	rendered bool
	err      error
}

// estate takes the one that is there before, or nil.
func (o Options) estate(set *manifests.Set, files files, before *estate) *estate {
	e := &estate{map[string]*render.Component{}, map[string]nsmeta.Inputs{}, sets.New[string](), map[queue.Key]*part{}, map[render.Ref][]Object{}, nil}
	for _, ns := range set.Namespaces {
		e.exists.Insert(ns.Name)
		if stored := asStored(ns.Namespace); o.Selector.Enabled(ns.Name, stored.Labels) {
			e.namespaces[ns.Name] = stored
		}
	}
	var all []Object
	names := slices.Sorted(maps.Keys(e.namespaces))
	for _, c := range set.Components {
		e.components[c.Name] = c.Component
		for _, name := range names {
			if !c.Selects(e.namespaces[name]) {
				continue
			}
			p := &part{}
			rendered, err := o.render(c, e.namespaces[name], files)
			e.parts[queue.Key{Component: c.Name, Namespace: name}], p.rendered, p.err = p, err == nil, err
			for _, object := range rendered {
				if p.add(c, object) {
					all = append(all, Object{object, c.Name, name, c.Origin})
				}
			}
		}
	}
	fail := func(o Object, err error) { e.parts[o.key()].fail(o.Ref, err) }
	e.ledgers = foresee(all, func(o Object) error { return e.findQuota(o, before) }, fail)
	findConflicts(all, fail)
	for _, o := range all {
		if o.Spec.Mode != v1alpha1.ModePatch {
			e.owned[o.Ref] = append(e.owned[o.Ref], o)
		}
	}
	return e
}

// add reports whether the object would be written. One that would not still counts as rendered.
func (p *part) add(c manifests.Component, o render.Object) bool {
	if errors.Is(o.Err, errNotInFiles) {
		o.Err = nil
	}
	if err := checkFields(c, o); o.Err == nil && err != nil {
		o.Err = cause.New(v1alpha1.ReasonInvalidObject, err)
	}
	if p.objects = append(p.objects, o); o.Err != nil {
		p.fail(o.Ref, o.Err)
	} else if o.Spec.Mode != v1alpha1.ModePatch {
		o.Content.Object = fields.AsStored(o.Content)
	}
	return o.Err == nil
}

func (p *part) fail(ref render.Ref, err error) {
	p.err = cmp.Or(p.err, fmt.Errorf("%s: %w", ref, err))
}

func (o Object) key() queue.Key { return queue.Key{Component: o.Component, Namespace: o.Namespace} }

// hashOf tells how a part renders an object. It is empty if it does not.
func (e *estate) hashOf(key queue.Key, ref render.Ref) (string, error) {
	if at := slices.IndexFunc(e.owned[ref], func(o Object) bool { return o.key() == key }); at >= 0 {
		return ownership.HashOf(e.owned[ref][at].Object)
	}
	if p := e.parts[key]; p != nil && !p.rendered {
		return decide.Unrenderable, nil
	}
	return "", nil
}

// stored returns an object as it is once all is applied, or nil. Of the parts that render it, the given one has it.
func (e *estate) stored(key queue.Key, ref render.Ref) (*unstructured.Unstructured, *ownership.Object, error) {
	all := e.owned[ref]
	if len(all) == 0 {
		return nil, nil, nil
	}
	o := all[max(slices.IndexFunc(all, func(o Object) bool { return o.key() == key }), 0)]
	desired, err := decide.DesiredOf(o.Object, o.Namespace)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", ref, err)
	}
	marks := decide.Object(decide.Case{Part: decide.Part{Component: o.Component, Namespace: o.Namespace}, Ref: ref, Desired: desired}).Marks
	content := marked(o.Content, ref, marks)
	read := ownership.Read(ref.Kind, content)
	return content, &ownership.Object{Marks: marks, Quota: read.Quota}, read.QuotaErr
}

func marked(content *unstructured.Unstructured, ref render.Ref, marks ownership.Marks) *unstructured.Unstructured {
	content = content.DeepCopy()
	marks.Put(ref, content)
	return content
}
