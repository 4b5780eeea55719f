package render

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"cel.dev/cel-go/common/ast"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// MaxOwnLookupBytes bounds, as JSON, an object that a tenant can have us keep in memory.
const MaxOwnLookupBytes = 16 << 10

// Lookup is a compiled entry of spec.lookups.
type Lookup struct {
	// Scope has no Name, or no Namespace, if that differs between namespaces.
	Scope   Ref
	Version string
	// Own means that the object is in the tenant's namespace.
	Own bool
	// Fields holds the path of each field that an expression may read. An empty one stands for the whole object.
	Fields [][]string
	// Keys are those of a list's matchLabels, in order.
	Keys []string
	// InBudget means that the budget is worked out from it.
	InBudget bool

	spec v1alpha1.Lookup
	path *field.Path
	// name is for a ref, and values, one for each of Keys, for a list.
	name   *textNode
	values []*textNode
}

func compileLookup(spec v1alpha1.Lookup, names scope, path *field.Path) (Lookup, field.ErrorList) {
	if (spec.Ref == v1alpha1.LookupRef{}) == (spec.List == nil) {
		return Lookup{}, field.ErrorList{field.Required(path, "give exactly one of ref and list")}
	}
	l := Lookup{spec: spec, path: path}
	form, ref := l.form()
	at, errs := path.Child(form), field.ErrorList{}
	kind := readKind(ref.APIVersion, ref.Kind, at, &errs)
	l.Scope, l.Version = Ref{Kind: kind.GroupKind(), Namespace: ref.Namespace}, kind.Version
	l.name = names.compileText(ref.Name, at.Child("name"), false, &errs)
	if l.Own = !l.IsList() && strings.ReplaceAll(ref.Namespace, " ", "") == "${ns.name}"; l.Own {
		l.Scope.Namespace = ""
	}
	switch {
	case l.IsList() && strings.Contains(ref.Namespace, "${"):
		return l, append(errs, checkConstant(validation.IsDNS1123Label, ref.Namespace, at.Child("namespace"))...)
	case l.IsList():
		errs = append(errs, l.compileList(names)...)
	case l.Own && strings.Contains(ref.Name, "${"):
		errs = append(errs, field.Invalid(at.Child("name"), ref.Name, "takes no expressions in the tenant's own namespace"))
	case ref.Name == "":
		errs = append(errs, field.Required(at.Child("name"), ""))
	case !strings.Contains(ref.Name, "${"):
		l.Scope.Name = ref.Name
		errs = append(errs, checkWith(nameRule(l.Scope.Kind), ref.Name, at.Child("name"))...)
	}
	// Discovery also answers to a kind in lower case, and to its list.
	if kind.Group == "" && strings.HasPrefix(strings.ToLower(kind.Kind), "secret") {
		errs = append(errs, field.Forbidden(at.Child("kind"), "a Secret cannot be looked up, since its values would show in other objects and in errors; use copy"))
	}
	if strings.Contains(l.Scope.Namespace, "${") {
		errs = append(errs, field.Invalid(at.Child("namespace"), ref.Namespace, "takes no expressions but ${ns.name} alone: a tenant's value must never choose the source"))
	} else if l.Scope.Namespace != "" {
		errs = append(errs, checkWith(validation.IsDNS1123Label, ref.Namespace, at.Child("namespace"))...)
	}
	if namespaced := !ClusterScoped(l.Scope.Kind); !namespaced || scheme.Scheme.Recognizes(kind) {
		if err := l.CheckScope(namespaced); err != nil {
			errs = append(errs, field.Invalid(at.Child("namespace"), ref.Namespace, err.Error()))
		}
	}
	return l, errs
}

// form returns the name of the field that is given, and what that says of the objects.
func (l Lookup) form() (string, v1alpha1.LookupRef) {
	if list := l.spec.List; list != nil {
		return "list", v1alpha1.LookupRef{APIVersion: list.APIVersion, Kind: list.Kind, Namespace: list.Namespace}
	}
	return "ref", l.spec.Ref
}

// CheckScope tells whether the Lookup's namespace, or lack of one, suits its kind.
func (l Lookup) CheckScope(namespaced bool) error {
	switch form, ref := l.form(); {
	case namespaced == (ref.Namespace != ""):
		return nil
	case namespaced:
		return cause.New(v1alpha1.ReasonInvalidComponent, fmt.Errorf("a %s is in a namespace: give %s.namespace", l.Scope.Kind.Kind, form))
	default:
		return cause.New(v1alpha1.ReasonInvalidComponent, fmt.Errorf("a %s is in no namespace: leave out %s.namespace", l.Scope.Kind.Kind, form))
	}
}

// Missing is the error for an object that is not there. It is nil if the Lookup is optional.
func (l Lookup) Missing(ref Ref) error {
	if l.spec.Optional {
		return nil
	}
	return l.fault(v1alpha1.ReasonSourceMissing, errors.New(cause.Brief(ref.String())+" does not exist"))
}

// CheckSize refuses an object of the tenant's that is past the limit.
func (l Lookup) CheckSize(ref Ref, object map[string]any) error {
	if !l.Own {
		return nil
	}
	encoded, err := json.Marshal(object)
	if len(encoded) > MaxOwnLookupBytes {
		return l.fault(v1alpha1.ReasonRenderFailed, fmt.Errorf("%s is larger than the limit of 16 KiB", ref))
	}
	return err
}

func (l Lookup) fault(reason string, err error) error {
	fault := &cause.Error{Reason: reason, Err: err}
	if l.Own {
		fault.Blame = cause.TenantInput
	}
	return fault
}

// AsLookedUp takes off a stored object what expressions do not see, and returns the rest.
func AsLookedUp(object *unstructured.Unstructured) map[string]any {
	object.SetManagedFields(nil)
	unstructured.RemoveNestedField(object.Object, "metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	return object.Object
}

// lookUp fills in.Lookups, in order, since a name may read the lookups before it.
func (r *Revision) lookUp(in Input, from Reader) error {
	run, err := r.newEvaluation(in)
	if err != nil {
		return err
	}
	for _, l := range r.Lookups {
		if l.IsList() {
			if in.Lookups[l.spec.Name], err = l.list(&run, in.Namespace, from); err != nil {
				return err
			}
			continue
		}
		ref := l.Scope
		if l.Own {
			ref.Namespace = in.Namespace.Name
		}
		if ref.Name, err = l.name.text(&run); err != nil {
			return cause.New(v1alpha1.ReasonRenderFailed, err)
		}
		object, err := from.LookUp(l, ref)
		if err == nil && object == nil {
			err = l.Missing(ref)
		} else if err == nil {
			err = l.CheckSize(ref, object)
		}
		if err != nil {
			return &FieldError{l.path, err}
		}
		if object != nil {
			in.Lookups[l.spec.Name] = object
		}
	}
	return nil
}

// noteLookedUp takes the variable lookups in an expression. To ask whether an object exists reads nothing of it.
func (s scope) noteLookedUp(node ast.NavigableExpr) {
	var path []string
	for field, _ := selected(node); field != ""; field, _ = selected(node) {
		node, _ = node.Parent()
		path = append(path, field)
	}
	if len(path) != 1 || node.Kind() != ast.SelectKind || !node.AsSelect().IsTestOnly() {
		*s.paths = append(*s.paths, path)
	}
}

func (l *Lookup) takeFields(paths [][]string) {
	for _, path := range paths {
		if len(path) == 0 || path[0] == l.spec.Name {
			l.Fields = append(l.Fields, path[min(1, len(path)):])
		}
	}
}
