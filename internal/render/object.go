package render

import (
	"cmp"
	"maps"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Ref names an object. Namespace is empty for a cluster-scoped one.
type Ref struct {
	Kind      schema.GroupKind
	Namespace string
	Name      string
}

func (r Ref) String() string {
	if r.Namespace == "" {
		return r.Kind.Kind + " " + r.Name
	}
	return r.Kind.Kind + " " + r.Namespace + "/" + cmp.Or(r.Name, "*")
}

// Key names the object as Kind.group/namespace/name, which is how records hold it.
func (r Ref) Key() string { return r.Kind.String() + "/" + r.Namespace + "/" + r.Name }

// ParseRef reads a Key.
func ParseRef(key string) Ref {
	kind, rest, _ := strings.Cut(key, "/")
	namespace, name, _ := strings.Cut(rest, "/")
	return Ref{schema.ParseGroupKind(kind), namespace, name}
}

// Object is one rendered object, without nsonboard's marks.
type Object struct {
	// Ref has no name where a selector gives it, or the name is invalid.
	Ref     Ref
	Content *unstructured.Unstructured
	// Spec is the entry of spec.resources that gave it.
	Spec *v1alpha1.Resource
	// Selector is set for a Patch with one, and for a copy whose sources are not known.
	Selector labels.Selector
	// Err is set for an entry of forEach that gives no valid name, and for a copy whose source is missing or cannot be read.
	Err error
	// Ask is set for the quota that counts in the budget.
	Ask *budget.Ask

	resource *resource
	vars     map[string]any
}

// Owned reports whether nsonboard looks after the object once it is there.
func (o Object) Owned() bool {
	return o.Spec.Mode != v1alpha1.ModePatch && o.Spec.Mode != v1alpha1.ModeInitial
}

// MayBe reports whether this is the object, or stands for copies that are not known and may include it.
func (o Object) MayBe(ref Ref) bool {
	unknownCopies := o.Spec.Copy != nil && o.Selector != nil
	return o.Ref == ref || (unknownCopies && o.Ref.Kind == ref.Kind && o.Ref.Namespace == ref.Namespace)
}

// Path is that of the resource that gave it.
func (o Object) Path() *field.Path { return o.resource.path }

// Unmet evaluates readyWhen over the stored object, and returns the words for it unless it holds.
// A field that the object lacks as yet means that it does not.
func (o Object) Unmet(stored *unstructured.Unstructured) (condition string, err error) {
	if o.resource.readyWhen == nil {
		return "", nil
	}
	run := &evaluation{vars: maps.Clone(o.vars)}
	run.vars[varSelf] = stored.Object
	switch ready, err := o.resource.readyWhen.holds(run); {
	case ready:
		return "", nil
	case err != nil && !lacksField.MatchString(err.Error()):
		return "", cause.New(v1alpha1.ReasonRenderFailed, redactExpression(o.Ref.Kind, &FieldError{field.NewPath("readyWhen"), err}))
	case o.Ref.Kind == secretKind:
		return "its readyWhen", nil
	default:
		return o.Spec.ReadyWhen, nil
	}
}

// CEL has no type for these errors.
var lacksField = regexp.MustCompile(`no such key|index out of bounds`)

// IsNamespace reports whether this is the Namespace of that name.
func (r Ref) IsNamespace(name string) bool { return r.Kind.String() == "Namespace" && r.Name == name }
