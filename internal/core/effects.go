package core

import (
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Effect is one of the types in this file.
type Effect any

// Find returns the first effect of a type.
func Find[T Effect](effects []Effect) (found T, ok bool) {
	for _, effect := range effects {
		if found, ok = effect.(T); ok {
			break
		}
	}
	return found, ok
}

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

// Any event can have these effects. None of them waits for a server.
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
	// ScheduleSync asks for a SyncDue. Unless Now is set it can wait a second, for more to report.
	ScheduleSync struct {
		Component string
		Now       bool
	}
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

// These answer one event each, and are for its sender to carry out.
type (
	// Publish answers PublishDue. Its outcome is a Published.
	Publish struct{ Work queue.Work }
	// LookUp answers PublishDue, which comes again with the Namespace as it is in the API server.
	LookUp struct{}
	// StoreRecord answers PublishDue, which comes again once the tenant's record says External.
	StoreRecord struct{ Tenant Tenant }
	// DeleteRecord answers PublishDue or Reported.
	DeleteRecord struct{ UID string }
	// Run answers Delivered. Its outcome is a RunEnded.
	Run struct{ Job Job }
	// AllowRemoval answers RemovalAsked, and holds once any UpdateComponent before it is stored.
	AllowRemoval struct{}
	// Redeliver answers a RunEnded whose failure stands.
	Redeliver struct{}
	// IgnoreReport answers Reported.
	IgnoreReport struct{ Err error }
	// PublishFailure answers Reported.
	PublishFailure struct{ Failure queue.Failure }
	// PatchNamespace answers StatusDue, for the status subresource. Once it is stored, StatusWritten follows.
	PatchNamespace struct {
		// Stored has the UID and the resourceVersion that must still hold.
		Stored *corev1.Namespace
		// A nil value removes its key. Conditions is the whole list.
		Labels, Annotations map[string]*string
		Conditions          []corev1.NamespaceCondition

		notices []Effect
	}
	// Inspect answers SyncDue. Inspected follows, with what was found.
	Inspect struct {
		Object *v1alpha1.Component
		// Revisions holds the IDs of those in use, which must be stored. Latest is empty if there is none to prepare for.
		Revisions []string
		Latest    string
		// Kept are the paused or suspended parts that may have lost an object.
		Kept []Job
	}
	// UpdateComponent writes a Component's status or its metadata, if it is still as Stored. After a conflict, its event comes again.
	UpdateComponent struct {
		Stored, Changed *v1alpha1.Component
		Status          bool
	}
	// NextSync answers Synced, with the figures for the metrics.
	NextSync struct {
		// After is when to sync again unasked, or 0.
		After         time.Duration
		Ready, Halted bool
		Backlog, Held int
	}
	// Republished answers Swept, with the parts whose message was lost.
	Republished struct{ Keys []queue.Key }
	// Withdraw answers Swept. It takes back a message that was in the stream when that was read, and no later one.
	Withdraw struct{ Key queue.Key }
)
