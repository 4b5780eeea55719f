package ownership

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func (m Marks) annotations(ref render.Ref) map[string]string {
	applied := []string{m.Hash}
	for _, flag := range []struct {
		set  bool
		text string
	}{
		{m.Keep, "keep"}, {m.KeepOnExit, "keep-on-exit"}, {!m.Keep && needsPruneMark(ref.Kind), "prune"},
		{m.Adopted, "adopted"}, {m.Copy, "copy"}, {m.Shared, "shared"}, {m.For != ref.Namespace, "for=" + m.For},
	} {
		if flag.set {
			applied = append(applied, flag.text)
		}
	}
	return map[string]string{v1alpha1.AnnotationOwner: ownerText(m.Component, ref), annotationApplied: strings.Join(applied, ",")}
}

func (m Marks) labels() labels.Set {
	set := labels.Set{}
	if !m.Released {
		set[v1alpha1.LabelComponent] = m.Component
	}
	if m.Protected {
		set[v1alpha1.LabelProtected] = "true"
	}
	return set
}

func referenceTo(namespace string, uid types.UID) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: namespace, UID: uid}
}

// withOwner adds our reference, unless one to that Namespace is there.
func (m Marks) withOwner(owners []metav1.OwnerReference) []metav1.OwnerReference {
	if m.Owner == "" || slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.UID == m.Owner }) {
		return owners
	}
	return append(owners, referenceTo(m.For, m.Owner))
}

// Put marks a manifest, which keeps all its own labels, annotations and owners.
func (m Marks) Put(ref render.Ref, object metav1.Object) {
	if set := m.labels(); len(set) > 0 {
		object.SetLabels(labels.Merge(object.GetLabels(), set))
	}
	object.SetAnnotations(labels.Merge(object.GetAnnotations(), m.annotations(ref)))
	object.SetOwnerReferences(m.withOwner(object.GetOwnerReferences()))
}

// Patch returns the metadata of a merge patch that gives a stored object these marks, and changes nothing else.
func (m Marks) Patch(ref render.Ref, stored metav1.Object) map[string]any {
	set := map[string]*string{v1alpha1.LabelComponent: nil, v1alpha1.LabelProtected: nil}
	for key, value := range m.labels() {
		set[key] = &value
	}
	before := Read(ref.Kind, stored)
	owners := slices.DeleteFunc(stored.GetOwnerReferences(), func(o metav1.OwnerReference) bool {
		return o == referenceTo(before.For, before.Owner)
	})
	return map[string]any{
		"resourceVersion": stored.GetResourceVersion(), "labels": set, "annotations": m.annotations(ref),
		"ownerReferences": append([]metav1.OwnerReference(nil), m.withOwner(owners)...),
	}
}

// Unmarked returns a copy of an object's metadata without the marks that it has for a namespace.
func Unmarked(metadata map[string]any, tenant string) map[string]any {
	rest := maps.Clone(metadata)
	for _, name := range []string{"labels", "annotations"} {
		set, _ := rest[name].(map[string]any)
		set = maps.Clone(set)
		maps.DeleteFunc(set, func(key string, _ any) bool {
			return slices.Contains([]string{v1alpha1.LabelComponent, v1alpha1.LabelProtected, v1alpha1.AnnotationOwner, v1alpha1.AnnotationPatched, annotationApplied}, key)
		})
		if delete(rest, name); len(set) > 0 {
			rest[name] = set
		}
	}
	owners, _ := rest["ownerReferences"].([]any)
	owners = slices.DeleteFunc(slices.Clone(owners), func(entry any) bool {
		o, _ := entry.(map[string]any)
		return o["kind"] == "Namespace" && o["name"] == tenant && o["controller"] == nil && o["blockOwnerDeletion"] == nil
	})
	if delete(rest, "ownerReferences"); len(owners) > 0 {
		rest["ownerReferences"] = owners
	}
	return rest
}

// WithoutMarks leaves out of some fields' paths those of our marks.
func WithoutMarks(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		inside, isMetadata := strings.CutPrefix(path, "metadata.")
		return isMetadata && (strings.HasPrefix(inside, "ownerReferences") || strings.Contains(inside, "."+v1alpha1.GroupVersion.Group+"/"))
	})
}
