package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Effect is what any event may ask for. None waits for a server.
//
//sumtype:decl
type Effect interface{ effect() }

// Priority orders the work of one Component.
type Priority int

// Work across all namespaces, such as an edit, lets a new namespace or a repair go first.
const (
	Background Priority = iota
	Urgent
)

// Demand says how soon work is wanted, and what led to it.
type Demand struct {
	Priority Priority
	Trigger  queue.Trigger
}

// The effects.
type (
	// Enqueue asks for a PublishDue, once the part's turn has come.
	Enqueue struct {
		Key queue.Key
		Demand
	}
	// ScheduleStatus asks for a StatusDue. Of several for one namespace, the earliest is enough.
	ScheduleStatus struct {
		Namespace string
		Priority  Priority
		After     time.Duration
	}
	// TrailStatus is ScheduleStatus for a write that can wait until the Component's other namespaces have had their turn.
	TrailStatus struct{ Key queue.Key }
	// ScheduleSync asks for a SyncDue. Unless Now is set it can wait a second, for more to report.
	ScheduleSync struct {
		Component string
		Now       bool
	}
	// Sift asks for a SiftDue.
	Sift struct{ Component string }
	// Search asks for a SearchDue.
	Search struct{}
	// Timer asks for an event, later.
	Timer struct {
		After time.Duration
		Event Event
	}
	// Reconfigure says that a Component has come, been edited or, without an Object, gone.
	Reconfigure struct {
		Name   string
		Object *v1alpha1.Component
		// NewRights asks for new watches of its objects.
		NewRights bool
	}
	// Forget says that a part's watches are no longer needed.
	Forget struct{ Key queue.Key }

	// Log is a line for the log. Either half of the Key may be empty.
	Log struct {
		Key                    queue.Key
		Warning                bool
		Message, Reason, Error string
		// Replica and Attempt are a subscriber's.
		Replica string
		Attempt int
	}
	// Notify is a Kubernetes Event.
	Notify struct {
		Object                corev1.ObjectReference
		Type, Reason, Message string
	}
	// CountFailure is for a failure that no run of ours has met.
	CountFailure struct {
		Component, Reason string
		Redelivered       bool
	}
	// CountOnboarding tells how long a namespace took to become Active.
	CountOnboarding struct{ Took time.Duration }
)

func (Enqueue) effect()         {}
func (ScheduleStatus) effect()  {}
func (TrailStatus) effect()     {}
func (ScheduleSync) effect()    {}
func (Sift) effect()            {}
func (Search) effect()          {}
func (Timer) effect()           {}
func (Reconfigure) effect()     {}
func (Forget) effect()          {}
func (Log) effect()             {}
func (Notify) effect()          {}
func (CountFailure) effect()    {}
func (CountOnboarding) effect() {}
