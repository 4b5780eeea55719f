// Package ownership writes and reads the marks that make an object a Component's own.
package ownership

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unique"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// FieldManager is one for all Components, so that a takeover drops the old one's fields.
	FieldManager = "nsonboard"
	// PlainManager has the fields that we have set by a create or a merge patch. They are ours, as an apply's are.
	PlainManager = "nsonboard-create"

	// annotationApplied is hash[,keep][,keep-on-exit][,prune][,adopted][,copy][,shared][,for=namespace].
	annotationApplied = "nsonboard.dev/applied"
	// HashOnce stands for the content of a CreateOnce object, which is the tenant's.
	HashOnce = "once"
	// HashDrained stands for that of a quota which is at zeros until it can be deleted.
	HashDrained = "drained"

	maxHash, maxUID = 16, 36
)

// Marks is what nsonboard notes on an object.
type Marks struct {
	// Component is empty on an object that is not ours.
	Component string
	// Hash is that of the content as rendered.
	Hash string
	// For is the onboarded namespace that answers for the object. Anyone who may write the object can
	// put any name there, so no work is ever sent to a namespace for this alone.
	For string
	// Owner is the UID of that Namespace, if the object goes with it.
	Owner types.UID
	// Keep means never deleted. It is on the object because its entry in the spec may be gone by then.
	Keep bool
	// KeepOnExit means not deleted when the namespace opts out or the Component is deleted.
	KeepOnExit bool
	Adopted    bool
	// Copy is set on a copy of a Secret or a ConfigMap.
	Copy bool
	// Shared means that other namespaces have rendered the object too.
	Shared bool
	// Protected is a label, so that the admission policy sees no other object.
	Protected bool
	// Released means that it lacks the label: it is not watched, but is taken back if the Component renders it again.
	Released bool
}

// Object is the little that nsonboard keeps of a stored object.
type Object struct {
	Marks
	UID             types.UID
	ResourceVersion string
	// Fingerprint sums up the values that we have written, and Leaves lists them unless it is nil. Package fields sets both.
	Fingerprint uint64
	Leaves      Leaves
	// Terminating means that it is being deleted, and Finalizers that it has some.
	Terminating, Finalizers bool
	// Tampered means that we have applied the object, and someone else has since removed or rewritten its owner annotation.
	Tampered bool
	// OtherWriters means that it has fields which an apply of ours would not remove.
	OtherWriters bool
	// Outdated means that its marks were read from an older format.
	Outdated bool
	// Quota is set for one that counts in a budget, if the whole object was read. QuotaErr says why it could not be.
	Quota    *budget.Quota
	QuotaErr error
	// Clone is set if it has the marks of its like in another namespace. That alone does not make it ours.
	Clone *Clone
}

// Clone is what an object's marks would say, if a backup tool has brought it from another namespace.
type Clone struct {
	From string
	Marks
}

// IsCloneFrom reports whether the object has the marks that it would have in another namespace.
func (o *Object) IsCloneFrom(origin string) bool {
	return o != nil && o.Clone != nil && o.Clone.From == origin
}

// MarksAfter returns the marks that count in a namespace which was restored from a backup of origin.
func (o Object) MarksAfter(origin string) Marks {
	if o.IsCloneFrom(origin) {
		return o.Clone.Marks
	}
	return o.Marks
}

// Watched reports whether a Component looks after the object.
func (m Marks) Watched() bool { return m.Component != "" && !m.Released }

// Enforced reports whether a Component would put back the fields that it applied.
func (m Marks) Enforced() bool { return m.Watched() && m.Hash != HashOnce }

func ownerText(component string, ref render.Ref) string {
	return component + "/" + ref.Namespace + "/" + ref.Kind.String() + "/" + ref.Name
}

// Read sums up a stored object. Its marks may hold anything, and what comes out is bounded and well-formed.
func Read(kind schema.GroupKind, stored metav1.Object) Object {
	o := Object{UID: stored.GetUID(), ResourceVersion: stored.GetResourceVersion()}
	o.Terminating, o.Finalizers = stored.GetDeletionTimestamp() != nil, len(stored.GetFinalizers()) > 0
	o.readManagers(stored.GetManagedFields())
	annotations, labels := stored.GetAnnotations(), stored.GetLabels()
	owner := annotations[v1alpha1.AnnotationOwner]
	component, rest, _ := strings.Cut(owner, "/")
	home, _, _ := strings.Cut(rest, "/")
	ref := render.Ref{Kind: kind, Namespace: validName(home), Name: stored.GetName()}
	if component = validName(component); component == "" || owner != ownerText(component, ref) {
		return o
	}

	applied := strings.Split(annotations[annotationApplied], ",")
	o.Marks = Marks{
		Component: component, For: ref.Namespace, Keep: slices.Contains(applied, "keep"),
		KeepOnExit: slices.Contains(applied, "keep-on-exit"), Copy: slices.Contains(applied, "copy"),
		Adopted: slices.Contains(applied, "adopted"), Shared: slices.Contains(applied, "shared"),
		Protected: labels[v1alpha1.LabelProtected] == "true", Released: labels[v1alpha1.LabelComponent] != component,
	}
	if len(applied[0]) <= maxHash {
		o.Hash = unique.Make(applied[0]).Value()
	}
	if namespace, ok := strings.CutPrefix(applied[len(applied)-1], "for="); ok {
		o.For = validName(namespace)
	}
	o.Owner = OwnerIn(stored, o.For)
	if o.upgrade(kind, applied); kind == budget.QuotaKind && annotations[v1alpha1.AnnotationBudgetGroup] != "" {
		o.Quota, o.QuotaErr = budget.Read(stored)
	}
	if here := stored.GetNamespace(); here != ref.Namespace {
		if marks := o.Marks; marks.For == ref.Namespace && marks.For != "" {
			marks.For, marks.Owner, marks.Shared = here, "", false
			o.Clone = &Clone{ref.Namespace, marks}
		}
		o.Marks, o.Outdated = Marks{}, false
	}
	return o
}

// validName returns nothing for a text that can name no Component or namespace.
func validName(text string) string {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return ""
	}
	return unique.Make(text).Value()
}

// OwnerIn returns the UID in an object's reference to a Namespace, if it has one.
func OwnerIn(object metav1.Object, namespace string) types.UID {
	for _, reference := range object.GetOwnerReferences() {
		if reference.APIVersion == "v1" && reference.Kind == "Namespace" && reference.Name == namespace && len(reference.UID) <= maxUID {
			return unique.Make(reference.UID).Value()
		}
	}
	return ""
}

func (o *Object) readManagers(entries []metav1.ManagedFieldsEntry) {
	written, ownsMark := false, false
	for _, entry := range entries {
		if entry.FieldsV1 == nil {
			continue
		}
		written = written || IsOurApply(entry) || entry.Manager == PlainManager
		o.OtherWriters = o.OtherWriters || (!IsOurApply(entry) && entry.Subresource != "status")
		if entry.Manager == PlainManager || entry.Manager == FieldManager {
			ownsMark = ownsMark || strings.Contains(entry.FieldsV1.GetRawString(), `"f:`+v1alpha1.AnnotationOwner+`"`)
		}
	}
	o.Tampered = written && !ownsMark
}

// IsOurApply reports whether an entry holds the fields that a Component has applied.
func IsOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// HashOf returns the Hash of a rendered object.
func HashOf(o render.Object) (string, error) {
	if o.Spec.Mode == v1alpha1.ModeCreateOnce || o.Spec.Mode == v1alpha1.ModeInitial {
		return HashOnce, nil
	}
	encoded, err := json.Marshal(o.Content.Object)
	if err != nil {
		return "", fmt.Errorf("encode: %w", err)
	}
	return nsmeta.Digest(encoded), nil
}

// Stale reports whether the marks of a part's stored objects tell of another rendering. Has lists those in its namespace.
func Stale(rendered []render.Object, has []render.Ref, stored func(render.Ref) *Object) bool {
	for _, o := range rendered {
		has = slices.DeleteFunc(has, o.MayBe)
		if hash, err := HashOf(o); err != nil || o.Err != nil || (o.Owned() && cmp.Or(stored(o.Ref), &Object{}).Hash != hash) {
			return true
		}
	}
	return len(has) > 0
}
