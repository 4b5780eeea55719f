package decide

import (
	"slices"

	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Ours reports whether a stored object is the Component's, even if someone has tampered with its marks.
func Ours(component string, stored *ownership.Object) bool {
	return stored.Component == component || stored.Tampered
}

// claim decides whether we may write the stored object, and with which marks.
func (c Case) claim() Decision {
	stored, adopt := c.Stored, c.Desired.Spec.Adopt
	switch {
	case stored.Terminating:
		return conflict("it is being deleted, and a finalizer holds it")
	case stored.Component == c.Component:
		return c.keep()
	case Ours(c.Component, stored), stored.Component == "" && c.WasOurs:
		// Whether it was adopted went with its marks, so err towards keeping it.
		return Decision{Action: Update, Marks: c.marks(adopt, false, c.Namespace), Repair: true}
	case stored.Component != "" && (!adopt || newer(c.Components[stored.Component], c.Components[c.Component])):
		return conflict("it belongs to Component %s; a newer Component can take it over with adopt: true", stored.Component)
	case !adopt:
		return conflict("it already exists and is someone else's; delete it, or set adopt: true to take it over")
	default:
		return Decision{Action: Adopt, Marks: c.marks(true, false, c.Namespace)}
	}
}

// heldByAnother reports whether the marks name another namespace, and that one would really see to the object.
func (c Case) heldByAnother() bool {
	holder := c.Stored.For
	return holder != "" && holder != c.Namespace && (holder == c.Sharer || holder == c.Ref.Namespace)
}

// keep is for an object that has the Component's marks. It joins one that another namespace answers for,
// or takes it over if that one has let go.
func (c Case) keep() Decision {
	stored := c.Stored
	d := Decision{Action: Update, Marks: c.marks(stored.Adopted, stored.Shared, c.Namespace), Repair: stored.Tampered || c.WasOurs}
	if stored.Released {
		if d.Repair = d.Repair || c.Lost; !d.Repair {
			d.Action = Adopt
		}
		return d
	}
	if !c.heldByAnother() {
		return d
	}
	theirs, known := c.Rendered[stored.For]
	if !known || (theirs == Unrenderable && stored.Hash == c.Desired.Hash) {
		theirs = stored.Hash
	}
	switch theirs {
	case "":
	case c.Desired.Hash:
		d.Marks = c.marks(stored.Adopted, true, stored.For)
	case Unrenderable:
		return conflict("namespace %s has it with other content, and is paused or can't be rendered, so it stays as it is", stored.For)
	default:
		return conflict("namespace %s renders it differently, and had it first", stored.For)
	}
	return d
}

// newer reports whether another Component is newer than ours, so that we may not adopt its objects. Either may be nil.
func newer(other, ours *v1alpha1.Component) bool {
	if other == nil || ours == nil || other.DeletionTimestamp != nil {
		return false
	}
	if !other.CreationTimestamp.Equal(&ours.CreationTimestamp) {
		return ours.CreationTimestamp.Before(&other.CreationTimestamp)
	}
	// Within one second, the one that adopts is the newer.
	adopts := slices.ContainsFunc(other.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Adopt })
	return adopts && other.Name > ours.Name
}

// unrendered hands a shared object to a namespace that still has it, releases one that must stay, and deletes any other.
func (c Case) unrendered() Decision {
	stored := c.Stored
	if stored == nil || stored.Component != c.Component || stored.Released || stored.Terminating {
		return Decision{Action: Leave}
	}
	marks := stored.Marks
	marks.Owner = ""
	switch {
	case stored.For != c.Namespace && (!stored.Shared || c.heldByAnother()):
		return Decision{Action: Leave}
	case stored.Shared && c.Sharer != "":
		marks.For = c.Sharer
		return Decision{Action: HandOver, Marks: marks}
	case stored.Keep || c.Needed || !ptr.Deref(c.Prune, true):
		marks.Released, marks.Protected = true, false
		return Decision{Action: Release, Marks: marks}
	default:
		return Decision{Action: Delete}
	}
}
