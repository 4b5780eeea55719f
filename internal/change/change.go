// Package change describes what the provisioner has done or would do, for the commands to show.
package change

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Action is what happens to an object.
type Action string

// The actions.
const (
	Create Action = "create"
	// Adopt takes over an object that is not the Component's.
	Adopt    Action = "adopt"
	Update   Action = "change"
	Recreate Action = "recreate"
	// Release leaves an object in place, and no longer looks after it.
	Release Action = "release"
	Delete  Action = "delete"
)

// Actions lists them from the mildest to the gravest.
var Actions = []Action{Create, Adopt, Update, Release, Recreate, Delete}

// Change is what would happen to one object.
type Change struct {
	Action Action
	Ref    render.Ref
	// Diff never holds a Secret's data.
	Diff string
	// Warning is about an object that is taken from another Component.
	Warning string
	// After is the object as it would be stored, or nil. It is not for showing.
	After *unstructured.Unstructured
}

// Request asks what a Component would do.
type Request struct {
	// Component is as it would be stored. One that is being deleted leaves every namespace.
	Component *render.Component
	// All holds every Component as it would be, by name.
	All map[string]*v1alpha1.Component
	// Namespaces are those that have a phase, by name.
	Namespaces []*corev1.Namespace
	// ServerNamespace is where the records live.
	ServerNamespace string
	// ServerAccount is impersonated, unless it is nil or the Component has an account of its own.
	ServerAccount *v1alpha1.ServiceAccountRef
	// Planned is what the other Components of the plan would do.
	Planned Planned
}

// Planned holds objects as they would be, by namespace. One that would be deleted is nil.
type Planned map[string]map[render.Ref]*unstructured.Unstructured

// Set notes one object.
func (p Planned) Set(ref render.Ref, object *unstructured.Unstructured) {
	if p[ref.Namespace] == nil {
		p[ref.Namespace] = map[render.Ref]*unstructured.Unstructured{}
	}
	p[ref.Namespace][ref] = object
}

// Preview is what a Component would do.
type Preview struct {
	// Outcomes has one for each namespace that it serves or would leave.
	Outcomes []Outcome
	// Waves holds the size of each wave, and last of the rest, if the edit would be staged.
	Waves []int
}

// Outcome is what would happen in one namespace.
type Outcome struct {
	Namespace string
	Changes   []Change
	// Calls tells of what outside systems would hear.
	Calls []string
	// Err is what the part would fail with.
	Err error
	// Undecided says why the changes cannot be told, or not all of them.
	Undecided string
	// Waits means that the part would wait for an object.
	Waits bool
	// Loses means that the namespace would lose all that it has of the Component, which the removal guard counts.
	Loses bool
}

// State is how a part's object stands.
type State string

// The states.
const (
	Present State = "present"
	Missing State = "missing"
	// Taken means that an object of the name exists, and is not the Component's.
	Taken State = "someone else's"
	// PatchTarget is someone else's object, on which the Component keeps some fields.
	PatchTarget State = "patch target"
	// Initial is made once, and is then the tenant's to keep or delete.
	Initial State = "initial"
)

// Object is one of a part's objects.
type Object struct {
	render.Ref
	State State
}

// Right is something that a Component must be allowed to do. An empty Namespace or Name means all.
type Right struct {
	render.Ref
	Verbs []string
}
