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
	// HandOver has another part answer for an object, which stays made by us or adopted.
	HandOver Action = "hand over"
	Recreate Action = "recreate"
	// Release leaves an object in place, and no longer looks after it.
	Release Action = "release"
	Delete  Action = "delete"
	// Conflict leaves the object as it is, and fails the part.
	Conflict Action = "conflict"
	// Wait leaves the object as it is, and keeps the part from being Active.
	Wait Action = "wait"
)

// Part is one Component in one namespace.
type Part struct {
	Component, Namespace string
	UID                  types.UID
	// Orphan is the Component's removal policy.
	Orphan bool
	// Restoring says that a backup may yet bring the namespace's objects. Origin is the name that it has in that backup.
	Restoring bool
	Origin    string
	// Exiting says that the namespace has opted out, or that the Component is being deleted.
	Exiting bool
	// LeavesBudget says that the part goes, from a budget that stays.
	LeavesBudget bool
}

// Desired is what a decision needs to know of a rendered object.
type Desired struct {
	Spec *v1alpha1.Resource
	// OriginalHash is the Hash that it would have in the namespace of which this one is a clone.
	Hash, OriginalHash string
	// Owner is set if the manifest itself names the part's Namespace as an owner.
	Owner types.UID
}

// DesiredOf sums up an object that is rendered for a namespace.
func DesiredOf(o render.Object, namespace string) (*Desired, error) {
	hash, err := ownership.HashOf(o)
	return &Desired{Spec: o.Spec, Hash: hash, Owner: ownership.OwnerIn(o.Content, namespace)}, err
}

// Case is all that bears on one object.
type Case struct {
	Part
	Ref render.Ref
	// Desired is nil if the part does not render the object, and Stored if it does not exist.
	Desired *Desired
	Stored  *ownership.Object

	// Intact says that the stored values are those of the manifest that the marks tell of.
	// Immutable says that the API server takes the desired object only as a new one.
	// Frozen says that this is since someone has set immutable: true on it.
	Intact, Immutable, Frozen bool
	// Lost says that the part has had the object, and WasOurs that it was this very one, whatever its marks now say.
	Lost, WasOurs bool

	// Sharer is another namespace that has the object on record: the one in its marks, if that one does.
	Sharer string
	// Agreed says that the part was Active on this revision and these labels, so that only data can have made it differ.
	Agreed bool
	// Holder is the part in the marks, if that is another. It may be nil where that is of this Component and has our hash.
	Holder *Holder

	// Prune is what the latest spec says of an object that is no longer rendered, if anything.
	Prune *bool
	// Needed says that such an object is now patched, Initial or some copy's source, or that the policy is Orphan.
	Needed bool
	// Heir is a Component that is to have such an object.
	Heir string
	// Failing says that another of the part's objects fails. Unreplaced says that one is a grant which an edit has put in this one's place.
	Failing, Unreplaced bool
	// AwaitsQuota says that it is a budget's quota, and that another which the namespace is to have is not yet in force.
	AwaitsQuota bool
}

// Decision is what to do.
type Decision struct {
	Action Action
	// Marks are those that the object has afterwards.
	Marks ownership.Marks
	// Repair says that the action undoes someone's change, and follows no edit.
	Repair bool
	// Revoke says that a role or a binding which is being deleted must stop granting meanwhile.
	Revoke bool
	// Drain says that a Delete only sets a quota to zeros for now.
	Drain bool
	// Err says why there is a Conflict, and Why what a Wait is for. That follows the object's name.
	Err error
	Why string
}

// Object decides.
func Object(c Case) Decision {
	switch {
	case c.Stored != nil && c.Stored.QuotaErr != nil: // it would pass for a quota that is in no budget
		return Decision{Action: Conflict, Err: c.Stored.QuotaErr}
	case c.Desired == nil:
		return c.unrendered()
	case c.Stored == nil && c.Restoring && !c.costsBackupNothing():
		return wait("is yet to be restored. To have it made anew, %s", howToEndRestore)
	case c.Desired.Spec.Mode == v1alpha1.ModeInitial:
		return c.initial()
	case c.Stored == nil:
		return Decision{Action: Create, Marks: c.marks(false, false, c.Namespace), Repair: c.Lost}
	}
	d := c.claim()
	switch {
	case d.Action == Conflict, d.Action == Wait, d.Action == Leave:
	case d.Marks == c.Stored.Marks && (c.Intact || !d.Marks.Enforced()):
		d.Action, d.Repair = Leave, false
	case c.Restoring && render.IsLimit(c.Ref.Kind) && d.Marks.Enforced() && !c.Desired.isHashed(c.Stored.Hash):
		return wait("%s", AwaitsRestore)
	case c.Immutable:
		return c.replace(d)
	case d.Marks == c.Stored.Marks:
		d.Repair = true
	}
	return d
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
	guardrail := render.IsGuardrail(c.Ref.Kind) && c.Ref.Namespace == c.Namespace
	mayHoldData := spec.Mode == v1alpha1.ModeCreateOnce || render.HoldsData(c.Ref.Kind) || (adopted && !guardrail)
	marks := ownership.Marks{
		Component: c.Component, Hash: c.Desired.Hash, For: holder, Adopted: adopted, Shared: shared, Protected: spec.Protect,
		Keep: !ptr.Deref(spec.Prune, !mayHoldData), KeepOnExit: adopted && spec.Prune == nil && !mayHoldData,
		Copy: spec.Copy != nil,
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
	case c.Frozen && (c.Stored.Finalizers || !ptr.Deref(spec.Prune, true)):
		return blaming(cause.Tenant, "someone has made it immutable, and with a finalizer or prune: false it is not made again: delete it")
	case ptr.Deref(spec.Prune, !holdsData) && (spec.Recreate || c.Frozen || render.IsBinding(c.Ref.Kind)):
		d.Action = Recreate
		return d
	case holdsData:
		return conflict("it holds data, so it is not made again: revert the field, or give the new object another name")
	default:
		return conflict("with recreate: true, and without prune: false, it would be deleted and made again")
	}
}

func wait(format string, args ...any) Decision {
	return Decision{Action: Wait, Why: fmt.Sprintf(format, args...)}
}

func conflict(format string, args ...any) Decision { return blaming(0, format, args...) }

func blaming(blame cause.Blame, format string, args ...any) Decision {
	return Decision{Action: Conflict, Err: &cause.Error{Reason: v1alpha1.ReasonConflict, Blame: blame, Err: fmt.Errorf(format, args...)}}
}

// SetOtherwise is the error for a patch that would undo another part's for ever.
func SetOtherwise(path, component, namespace string) error {
	return blaming(cause.Rival, "%s is set otherwise by Component %s, for namespace %s", path, component, namespace).Err
}

// CalledBy is the error for a new hook whose URL another Component may be about to hand over.
func CalledBy(hook, component string) error {
	return blaming(cause.Rival, "hook %s waits a moment, in case Component %s hands its URL over", hook, component).Err
}

// EnforcedBy is the error for a patch that a repair would undo for ever.
func EnforcedBy(component string) error {
	return blaming(cause.Rival, "it changes a field that Component %s enforces", component).Err
}
