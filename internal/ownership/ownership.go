// Package ownership writes and reads the marks that make an object a Component's own.
package ownership

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// FieldManager is one for all Components, so that a takeover drops the old one's fields.
	FieldManager = "nsonboard"
	// CreateManager has the fields of an object that was made by a plain create. They are ours, as an apply's are.
	CreateManager = "nsonboard-create"

	// annotationApplied is hash[,keep][,prune][,adopted][,shared][,for=namespace].
	annotationApplied = "nsonboard.dev/applied"
	// hashOnce stands for the content of a CreateOnce object, which is the tenant's.
	hashOnce = "once"
)

// Marks is what nsonboard notes on an object.
type Marks struct {
	// Component is empty on an object that is not ours.
	Component string
	// Hash is that of the content as rendered.
	Hash string
	// For is the onboarded namespace that answers for the object.
	For string
	// Owner is the UID of that Namespace, if the object goes with it.
	Owner types.UID
	// Keep means never deleted. It is on the object because its entry in the spec may be gone by then.
	Keep bool
	// Prune is the prune: true without which a kind that holds data is not deleted. A claim needs only the lack of Keep.
	Prune   bool
	Adopted bool
	// Shared means that other namespaces have rendered the object too.
	Shared bool
	// Protected is a label, so that the admission policy sees no other object.
	Protected bool
}

// Object is the little that nsonboard keeps of a stored object.
type Object struct {
	Marks
	UID             types.UID
	ResourceVersion string
	// Fields counts the fields that our apply still manages. Whoever changes
	// or removes one takes it from us, so drift shows as a lower count.
	Fields int32
	// Created means that we have never applied the object, so that Fields counts those of its create.
	Created     bool
	Labelled    bool
	Terminating bool
	// Tampered means that we have applied the object, and someone else has since removed or rewritten its owner annotation.
	Tampered bool
	// OtherWriters means that it has fields which an apply of ours would not remove.
	OtherWriters bool
}

// Enforced reports whether a Component would put back the fields that it applied.
func (o Object) Enforced() bool { return o.Labelled && o.Hash != hashOnce }

func ownerText(component string, ref render.Ref) string {
	return component + "/" + ref.Namespace + "/" + ref.Kind.String() + "/" + ref.Name
}

// Read sums up a stored object.
func Read(kind schema.GroupKind, stored metav1.Object) Object {
	o := Object{UID: stored.GetUID(), ResourceVersion: stored.GetResourceVersion(), Terminating: stored.GetDeletionTimestamp() != nil}
	o.readManagers(stored.GetManagedFields())
	annotations := stored.GetAnnotations()
	owner := annotations[v1alpha1.AnnotationOwner]
	component, _, _ := strings.Cut(owner, "/")
	if owner != ownerText(component, render.Ref{Kind: kind, Namespace: stored.GetNamespace(), Name: stored.GetName()}) {
		return o
	}

	applied := strings.Split(annotations[annotationApplied], ",")
	o.Marks = Marks{
		Component: unique.Make(component).Value(), Hash: applied[0], For: stored.GetNamespace(),
		Keep: slices.Contains(applied, "keep"), Prune: slices.Contains(applied, "prune"),
		Adopted: slices.Contains(applied, "adopted"), Shared: slices.Contains(applied, "shared"),
		Protected: stored.GetLabels()[v1alpha1.LabelProtected] == "true",
	}
	if namespace, ok := strings.CutPrefix(applied[len(applied)-1], "for="); ok {
		o.For = namespace
	}
	o.Labelled = stored.GetLabels()[v1alpha1.LabelComponent] == component
	for _, reference := range stored.GetOwnerReferences() {
		if isNamespace(reference) && reference.Name == o.For {
			o.Owner = reference.UID
		}
	}
	return o
}

func (o *Object) readManagers(entries []metav1.ManagedFieldsEntry) {
	ownsMark := false
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		fields := entry.FieldsV1.GetRawString()
		created := entry.Manager == CreateManager
		if IsOurApply(entry) || (created && o.Fields == 0) {
			o.Fields, o.Created = int32(strings.Count(fields, "{}")), created
		}
		o.OtherWriters = o.OtherWriters || (!IsOurApply(entry) && entry.Subresource != "status")
		ownsMark = ownsMark || ((created || entry.Manager == FieldManager) && strings.Contains(fields, `"f:`+v1alpha1.AnnotationOwner+`"`))
	}
	o.Tampered = o.Fields > 0 && !ownsMark
}

// IsOurApply reports whether an entry holds the fields that a Component has applied.
func IsOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

func isNamespace(reference metav1.OwnerReference) bool {
	return reference.APIVersion == "v1" && reference.Kind == "Namespace"
}

// HashOf returns the Hash of a rendered object.
func HashOf(o render.Object) (string, error) {
	if o.Spec.Mode == v1alpha1.ModeCreateOnce {
		return hashOnce, nil
	}
	encoded, err := json.Marshal(o.Content.Object)
	if err != nil {
		return "", fmt.Errorf("encode: %w", err)
	}
	return nsmeta.Digest(encoded), nil
}

// Keeps reports whether a rendered object is one that nsonboard never deletes.
func Keeps(o render.Object, adopted bool) bool {
	if o.Spec.Prune != nil {
		return !*o.Spec.Prune
	}
	return adopted || o.Spec.Mode == v1alpha1.ModeCreateOnce || render.HoldsData(o.Ref.Kind)
}

// NeedsPruneMark reports whether an object of the kind is kept unless it is marked Prune. The first release
// wrote no Keep on these, so its absence says nothing.
func NeedsPruneMark(kind schema.GroupKind) bool {
	return render.HoldsData(kind) && kind.Kind != "PersistentVolumeClaim"
}

// Put marks an object, and keeps its other labels, annotations and owners.
func (m Marks) Put(ref render.Ref, object metav1.Object) {
	applied := []string{m.Hash}
	for _, flag := range []struct {
		set  bool
		text string
	}{{m.Keep, "keep"}, {m.Prune, "prune"}, {m.Adopted, "adopted"}, {m.Shared, "shared"}, {m.For != ref.Namespace, "for=" + m.For}} {
		if flag.set {
			applied = append(applied, flag.text)
		}
	}
	object.SetLabels(with(object.GetLabels(), map[string]string{v1alpha1.LabelComponent: m.Component}))
	if m.Protected {
		object.SetLabels(with(object.GetLabels(), map[string]string{v1alpha1.LabelProtected: "true"}))
	}
	object.SetAnnotations(with(object.GetAnnotations(), map[string]string{
		v1alpha1.AnnotationOwner: ownerText(m.Component, ref), annotationApplied: strings.Join(applied, ","),
	}))
	owners := slices.DeleteFunc(object.GetOwnerReferences(), isNamespace)
	if m.Owner != "" {
		owners = append(owners, metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: m.For, UID: m.Owner})
	}
	if len(owners) == 0 {
		owners = nil
	}
	object.SetOwnerReferences(owners)
}

// PutInitial marks an object as made for a namespace, and released.
func PutInitial(ref render.Ref, object *unstructured.Unstructured, component, namespace string, uid types.UID) {
	marks := Marks{Component: component, Hash: hashOnce, For: namespace, Keep: true}
	if ref.Namespace == namespace {
		marks.Owner = uid
	}
	marks.Put(ref, object)
	unstructured.RemoveNestedField(object.Object, "metadata", "labels", v1alpha1.LabelComponent)
}

// Strip takes the marks off an object.
func Strip(object metav1.Object) {
	without := func(set map[string]string, keys ...string) map[string]string {
		if maps.DeleteFunc(set, func(key, _ string) bool { return slices.Contains(keys, key) }); len(set) == 0 {
			return nil
		}
		return set
	}
	object.SetLabels(without(object.GetLabels(), v1alpha1.LabelComponent, v1alpha1.LabelProtected))
	object.SetAnnotations(without(object.GetAnnotations(), v1alpha1.AnnotationOwner, annotationApplied))
	object.SetOwnerReferences(append([]metav1.OwnerReference(nil), slices.DeleteFunc(object.GetOwnerReferences(), isNamespace)...))
}

// WithoutMarks leaves out of some fields' paths those that every adoption changes.
func WithoutMarks(paths []string) []string {
	return slices.DeleteFunc(paths, func(path string) bool {
		return strings.HasPrefix(path, "metadata.") && (strings.Count(path, ".") == 1 || strings.Contains(path, "."+v1alpha1.GroupVersion.Group+"/"))
	})
}

// Newer reports whether another Component, which may be nil, is newer than ours, so that we may not adopt its objects.
func Newer(other, ours *v1alpha1.Component) bool {
	if other == nil || other.DeletionTimestamp != nil {
		return false
	}
	if !other.CreationTimestamp.Equal(&ours.CreationTimestamp) {
		return ours.CreationTimestamp.Before(&other.CreationTimestamp)
	}
	// Within one second, the one that adopts is the newer.
	adopts := slices.ContainsFunc(other.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Adopt })
	return adopts && other.Name > ours.Name
}

func with(base, more map[string]string) map[string]string {
	merged := make(map[string]string, len(base)+len(more))
	maps.Copy(merged, base)
	maps.Copy(merged, more)
	return merged
}

// Patch returns a merge patch that puts the marks on a stored object and
// changes nothing else. Without the label the object is released: nsonboard
// no longer watches it, but takes it back if the Component renders it again.
func (m Marks) Patch(ref render.Ref, stored metav1.Object, labelled bool) map[string]any {
	marked := &unstructured.Unstructured{}
	marked.SetOwnerReferences(stored.GetOwnerReferences())
	m.Put(ref, marked)
	labels := map[string]*string{v1alpha1.LabelComponent: nil, v1alpha1.LabelProtected: nil}
	for key, value := range marked.GetLabels() {
		if labelled {
			labels[key] = &value
		}
	}
	return map[string]any{"metadata": map[string]any{
		"resourceVersion": stored.GetResourceVersion(),
		"labels":          labels,
		"annotations":     marked.GetAnnotations(),
		"ownerReferences": marked.GetOwnerReferences(),
	}}
}
