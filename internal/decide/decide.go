// Package decide says what to do about one object, given what is rendered and what is stored.
//
// It has no lock, clock or client. The server carries a decision out, and the commands print it.
package decide

import (
	"fmt"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Action is what happens to an object.
type Action string

// The actions, in the words that plan prints.
const (
	Leave  Action = "leave"
	Create Action = "create"
	Update Action = "change"
	// Adopt takes over an object that is not the Component's.
	Adopt Action = "adopt"
	// HandOver has another namespace answer for a shared object.
	HandOver Action = "hand over"
	Recreate Action = "recreate"
	// Release leaves an object in place, and no longer looks after it.
	Release Action = "release"
	Delete  Action = "delete"
	// Conflict leaves the object as it is, and fails the part.
	Conflict Action = "conflict"
	// AwaitRestore does not make the object, since a backup tool would then skip the one with the data.
	AwaitRestore Action = "await restore"
)

// Part is one Component in one namespace.
type Part struct {
	Component, Namespace string
	UID                  types.UID
	// Orphan is the Component's removal policy.
	Orphan bool
	// Restoring says that a backup may yet bring the namespace's objects.
	Restoring bool
}

// Desired is what a decision needs to know of a rendered object.
type Desired struct {
	Spec *v1alpha1.Resource
	Hash string
	// Owner is set if the manifest itself names the part's Namespace as an owner.
	Owner types.UID
}

// DesiredOf sums up an object that is rendered for a namespace.
func DesiredOf(o render.Object, namespace string) (*Desired, error) {
	hash, err := ownership.HashOf(o)
	return &Desired{Spec: o.Spec, Hash: hash, Owner: ownership.OwnerIn(o.Content, namespace)}, err
}

// Unrenderable stands for the hash of a namespace that is paused, or whose rendering fails.
const Unrenderable = "unrenderable"

// Case is all that bears on one object.
type Case struct {
	Part
	Ref render.Ref
	// Desired is nil if the part does not render the object, and Stored if it does not exist.
	Desired *Desired
	Stored  *ownership.Object

	// Intact says that the stored values are those of the manifest that the marks tell of.
	// Immutable says that the API server takes the desired object only as a new one.
	Intact, Immutable bool
	// Lost says that the part has had the object, and WasOurs that it was this very one, whatever its marks now say.
	Lost, WasOurs bool

	// Components holds them all, by name.
	Components map[string]*v1alpha1.Component
	// Sharer is another namespace that has the object on record: the one in its marks, if that one does.
	Sharer string
	// Rendered holds the hash that other namespaces render for the object, or "" if none, as far as that is known.
	Rendered map[string]string

	// Prune is what the latest spec says of an object that is no longer rendered, if anything.
	Prune *bool
	// Needed says that such an object is now patched, Initial or some copy's source, or that the policy is Orphan.
	Needed bool
}

// Decision is what to do.
type Decision struct {
	Action Action
	// Marks are those that the object has afterwards.
	Marks ownership.Marks
	// Repair says that the action undoes someone's change, and follows no edit.
	Repair bool
	// Err says why there is a Conflict.
	Err error
}

// Object decides.
func Object(c Case) Decision {
	switch {
	case c.Desired == nil:
		return c.unrendered()
	case c.Stored == nil && c.Restoring && c.comesFromBackup():
		return Decision{Action: AwaitRestore}
	case c.Desired.Spec.Mode == v1alpha1.ModeInitial:
		return c.initial()
	case c.Stored == nil:
		newCopy := c.Desired.Spec.Copy != nil && c.Desired.Spec.Copy.Selector != nil
		return Decision{Action: Create, Marks: c.marks(false, false, c.Namespace), Repair: c.Lost && !newCopy}
	}
	d := c.claim()
	switch {
	case d.Action == Conflict:
	case d.Marks == c.Stored.Marks && (c.Intact || !d.Marks.Enforced()):
		d.Action, d.Repair = Leave, false
	case c.Immutable:
		return c.replace(d)
	case d.Marks == c.Stored.Marks:
		d.Repair = true
	}
	return d
}

func (c Case) comesFromBackup() bool {
	mode, kind := c.Desired.Spec.Mode, c.Ref.Kind.String()
	return mode == v1alpha1.ModeCreateOnce || mode == v1alpha1.ModeInitial || kind == "PersistentVolumeClaim" || kind == "PersistentVolume"
}

// initial makes an object that is the tenant's from the start, so it is released as it is made.
func (c Case) initial() Decision {
	if c.Stored != nil {
		return Decision{Action: Leave}
	}
	marks := ownership.Marks{Component: c.Component, Hash: c.Desired.Hash, For: c.Namespace, Keep: true, Released: true}
	if c.Ref.Namespace == c.Namespace {
		marks.Owner = c.UID
	}
	return Decision{Action: Create, Marks: marks}
}

// marks returns those of the desired object. The holder is the namespace that answers for it.
func (c Case) marks(adopted, shared bool, holder string) ownership.Marks {
	spec := c.Desired.Spec
	marks := ownership.Marks{
		Component: c.Component, Hash: c.Desired.Hash, For: holder, Adopted: adopted, Shared: shared, Protected: spec.Protect,
		Keep: !ptr.Deref(spec.Prune, !adopted && spec.Mode != v1alpha1.ModeCreateOnce && !render.HoldsData(c.Ref.Kind)),
	}
	mustOutlive := c.Ref.Namespace != c.Namespace && (marks.Keep || c.Orphan)
	switch {
	case holder != c.Namespace:
	case c.Desired.Owner != "":
		marks.Owner = c.Desired.Owner
	case !shared && !mustOutlive:
		marks.Owner = c.UID
	}
	return marks
}

// replace is for an object that cannot be updated.
func (c Case) replace(d Decision) Decision {
	spec, holdsData := c.Desired.Spec, render.HoldsData(c.Ref.Kind)
	switch {
	case ptr.Deref(spec.Prune, !holdsData) && (spec.Recreate || render.IsBinding(c.Ref.Kind)):
		d.Action = Recreate
		return d
	case holdsData:
		return conflict("it holds data, so it is not made again: revert the field, or give the new object another name")
	default:
		return conflict("with recreate: true, and without prune: false, it would be deleted and made again")
	}
}

func conflict(format string, args ...any) Decision {
	return Decision{Action: Conflict, Err: cause.New(v1alpha1.ReasonConflict, fmt.Errorf(format, args...))}
}

// SetOtherwise is the error for a patch that would undo another part's for ever.
func SetOtherwise(path, component, namespace string) error {
	return conflict("%s is set otherwise by Component %s, for namespace %s", path, component, namespace).Err
}

// EnforcedBy is the error for a patch that a repair would undo for ever.
func EnforcedBy(component string) error {
	return conflict("it changes a field that Component %s enforces", component).Err
}
