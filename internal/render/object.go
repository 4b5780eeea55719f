package render

import (
	"cmp"
	"maps"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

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

// Object is one rendered object, without nsonboard's marks. A copy has no data yet.
type Object struct {
	// Ref has no name where a selector gives it.
	Ref     Ref
	Content *unstructured.Unstructured
	// Spec is the entry of spec.resources that gave it.
	Spec *v1alpha1.Resource
	// Selector is set for a Patch with one, and for a copy with one until ExpandCopies.
	Selector labels.Selector

	readyWhen *expression
	vars      map[string]any
}

// Owned reports whether nsonboard looks after the object once it is there.
func (o Object) Owned() bool {
	return o.Spec.Mode != v1alpha1.ModePatch && o.Spec.Mode != v1alpha1.ModeInitial
}

// Ready evaluates readyWhen over the stored object. A field that it lacks as yet means not ready.
func (o Object) Ready(stored *unstructured.Unstructured) (bool, error) {
	if o.readyWhen == nil {
		return true, nil
	}
	run := &evaluation{vars: maps.Clone(o.vars)}
	run.vars[varSelf] = stored.Object
	ready, err := o.readyWhen.holds(run)
	if err != nil && (strings.Contains(err.Error(), "no such key") || strings.Contains(err.Error(), "index out of bounds")) {
		return false, nil
	}
	return ready, err
}

// IsNamespace reports whether this is the Namespace of that name.
func (r Ref) IsNamespace(name string) bool { return r.Kind.String() == "Namespace" && r.Name == name }
