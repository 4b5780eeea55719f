package render

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// MaxListed is the most objects that a lookup's list may give.
const MaxListed = 1000

func (l *Lookup) compileList(names scope) (errs field.ErrorList) {
	at := l.path.Child("list", "matchLabels")
	l.Keys = slices.Sorted(maps.Keys(l.spec.List.MatchLabels))
	for _, key := range l.Keys {
		value := l.spec.List.MatchLabels[key]
		errs = append(errs, checkConstant(validation.IsQualifiedName, key, at.Key(key))...)
		if l.values = append(l.values, names.compileText(value, at.Key(key), false, &errs)); isConstant(value) {
			errs = append(errs, checkWith(validation.IsValidLabelValue, value, at.Key(key))...)
		}
		if l.Scope.Kind == namespaceKind && !nsmeta.IsInput(key) {
			errs = append(errs, field.Invalid(at.Key(key), key, "a Component cannot read this key"))
		}
	}
	if l.spec.Optional {
		errs = append(errs, field.Forbidden(l.path.Child("optional"), "a list that matches nothing is empty, and never missing"))
	}
	return errs
}

// IsList reports whether the Lookup gives a list.
func (l Lookup) IsList() bool { return l.spec.List != nil }

// SelectorOf names the list that an object with these labels is in, if it is in one.
func (l Lookup) SelectorOf(all map[string]string) (selector string, ok bool) {
	own := labels.Set{}
	for _, key := range l.Keys {
		if own[key], ok = all[key]; !ok {
			return "", false
		}
	}
	return own.String(), true
}

// ListOf is SelectorOf for an object, which may be nil. One that is being deleted has left its list.
func (l Lookup) ListOf(object *unstructured.Unstructured) (selector string, ok bool) {
	if object == nil || object.GetDeletionTimestamp() != nil {
		return "", false
	}
	return l.SelectorOf(object.GetLabels())
}

// Holds reports whether an object, which may be nil, is in one list.
func (l Lookup) Holds(selector string, object *unstructured.Unstructured) bool {
	own, ok := l.ListOf(object)
	return ok && own == selector
}

// AsListed is AsLookedUp for a list. A Namespace also loses all that our own writes change, since reading that would loop.
func AsListed(object *unstructured.Unstructured) map[string]any {
	if object.GroupVersionKind().GroupKind() == namespaceKind {
		object.SetResourceVersion("")
		unstructured.RemoveNestedField(object.Object, "status", "conditions")
		object.SetLabels(nsmeta.OnlyInputs(object.GetLabels()))
		object.SetAnnotations(nsmeta.OnlyInputs(object.GetAnnotations()))
	}
	return AsLookedUp(object)
}

func (l Lookup) list(run *evaluation, ns nsmeta.Inputs, from Reader) ([]any, error) {
	wanted := labels.Set{}
	for i, key := range l.Keys {
		value, err := l.values[i].text(run)
		if problems := validation.IsValidLabelValue(value); err == nil && len(problems) > 0 {
			err = &FieldError{l.values[i].path, fmt.Errorf("%q is no label value: %s", cause.Brief(value), problems[0])}
		}
		if wanted[key] = value; err != nil {
			return nil, cause.New(v1alpha1.ReasonRenderFailed, err)
		}
	}
	byName, err := from.List(l, wanted.String(), ns)
	if err == nil && len(byName) > MaxListed {
		err = l.fault(v1alpha1.ReasonRenderFailed, fmt.Errorf("it matches more than the limit of %d objects", MaxListed))
	}
	if err != nil {
		return nil, &FieldError{l.path, err}
	}
	objects := make([]any, 0, len(byName))
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		objects = append(objects, byName[name])
	}
	return objects, nil
}

// Lists is for a Reader whose objects do not change. It sorts them into their lists once.
type Lists map[*field.Path]map[string]map[string]map[string]any

// Get returns one list, by name. All holds every object of the Lookup's Scope.
func (s Lists) Get(l Lookup, selector string, all iter.Seq[*unstructured.Unstructured]) map[string]map[string]any {
	if s[l.path] == nil {
		s[l.path] = map[string]map[string]map[string]any{}
		for object := range all {
			if own, ok := l.ListOf(object); ok && s[l.path][own] == nil {
				s[l.path][own] = map[string]map[string]any{object.GetName(): AsListed(object.DeepCopy())}
			} else if ok {
				s[l.path][own][object.GetName()] = AsListed(object.DeepCopy())
			}
		}
	}
	return s[l.path][selector]
}
