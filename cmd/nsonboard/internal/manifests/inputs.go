package manifests

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/internal/render"
)

// Ref names the object as it is written, so perhaps without its namespace.
func (o Object) Ref() render.Ref {
	return render.Ref{Kind: o.GroupVersionKind().GroupKind(), Namespace: o.GetNamespace(), Name: o.GetName()}
}

// Inputs holds the objects of some files by name. One may be there more than once.
type Inputs map[render.Ref][]Object

// Inputs returns all that could stand in for the cluster's objects, the Namespaces too.
func (s *Set) Inputs() (Inputs, error) {
	all := Inputs{}
	for _, o := range s.Objects {
		all[o.Ref()] = append(all[o.Ref()], o)
	}
	for _, ns := range s.Namespaces {
		stored := ns.DeepCopy()
		metav1.SetMetaDataLabel(&stored.ObjectMeta, corev1.LabelMetadataName, ns.Name)
		stored.Status.Phase = cmp.Or(stored.Status.Phase, corev1.NamespaceActive)
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(stored)
		if err != nil {
			return nil, fmt.Errorf("encode Namespace %s: %w", ns.Name, err)
		}
		o := Object{&unstructured.Unstructured{Object: content}, ns.Origin}
		all[o.Ref()] = []Object{o}
	}
	return all, nil
}

// Stored returns an object as the cluster would hold it, or nil. It refuses one that the cluster would not take as it is written.
func (in Inputs) Stored(ref render.Ref) (stored *unstructured.Unstructured, err error) {
	for _, o := range in[ref] {
		next := &unstructured.Unstructured{Object: render.AsLookedUp(o.DeepCopy())}
		if typed, unknown := scheme.Scheme.New(o.GroupVersionKind()); unknown == nil {
			if err := Decode(o.Origin, "", o.Object, typed); err != nil {
				return nil, err
			}
		}
		if ref.Kind.String() == "Secret" {
			next.Object["type"] = cmp.Or(text(next.Object, "type"), string(corev1.SecretTypeOpaque))
			if err := render.FoldStringData(next.Object); err != nil {
				return nil, o.Origin.Errorf("stringData", "%v", err)
			}
		}
		if stored != nil && !reflect.DeepEqual(stored, next) {
			return nil, o.Origin.Errorf("metadata.name", "%s is in the files twice, and differs", ref)
		}
		stored = next
	}
	return stored, nil
}

// PassedOver returns the kinds of the objects that none of the revisions reads.
func (s *Set) PassedOver(revisions []*render.Revision) []string {
	kinds := sets.New[string]()
	for _, o := range s.Objects {
		declaresScope := o.GetKind() == "CustomResourceDefinition" && text(o.Object, "spec", "scope") == "Cluster"
		if !declaresScope && !slices.ContainsFunc(revisions, func(r *render.Revision) bool { return r.Reads(o.Ref()) }) {
			kinds.Insert(o.GetKind())
		}
	}
	return sets.List(kinds)
}

// Revisions returns those of the Components.
func (s *Set) Revisions() (revisions []*render.Revision) {
	for _, c := range s.Components {
		revisions = append(revisions, c.Revision)
	}
	return revisions
}

// CheckPlaced refuses an object that a revision may read, and that names no namespace. Where it lands would depend on kubectl's flags.
func (s *Set) CheckPlaced(revisions []*render.Revision, namespaced func(Object) bool) error {
	for _, o := range s.Objects {
		if o.GetNamespace() == "" && slices.ContainsFunc(revisions, func(r *render.Revision) bool { return r.Reads(o.Ref()) }) && namespaced(o) {
			return o.Origin.Errorf("metadata.name", "%s may be one that a Component reads: give its metadata.namespace", o.Ref())
		}
	}
	return nil
}
