package records

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
)

// Tenant tells a namespace that has come back from a backup from a new one of its name.
type Tenant struct {
	UID, OnboardingID, Requester string
	Restoring                    bool
}

// TenantOf reads the namespace's stamps.
func TenantOf(ns render.Namespace, restoring bool) Tenant {
	return Tenant{ns.UID, ns.Annotations[v1alpha1.AnnotationOnboardingID], ns.Annotations[v1alpha1.AnnotationRequestedBy], restoring}
}

// IsOf reports whether the record is the tenant's, from before a restore or since. The id alone
// is no proof, as anyone can give one during an outage. Admission vouches for the other two.
func (r *Record) IsOf(t Tenant) bool {
	sameRequester := !slices.ContainsFunc(r.Calls, func(call Call) bool { return call.Requester != t.Requester })
	switch {
	case r.UID == t.UID:
		return true
	case r.OnboardingID == "":
		return t.Restoring && sameRequester
	default:
		return r.OnboardingID == t.OnboardingID && (t.Restoring || sameRequester)
	}
}

// AwaitsNamespace reports whether a backup has brought the record of a tenant who had not begun to leave.
func (r *Record) AwaitsNamespace() bool {
	return r.restored && r.OwesRemoval() && !slices.ContainsFunc(r.Calls, func(call Call) bool { return call.Leaving })
}

// writtenHere is false for a restored object, even if the tool has put its old managedFields back.
func writtenHere(stored metav1.Object) bool {
	// A create's entry is timed before admission, and the object after it.
	since := stored.GetCreationTimestamp().Add(-kube.RequestTimeout)
	return slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == ownership.FieldManager && entry.Time != nil && entry.Time.After(since)
	})
}

// Open returns a copy of the tenant's record, or else an empty one. It first moves into it those from before a restore.
func (s *Store) Open(ctx context.Context, key queue.Key, t Tenant) (*Record, error) {
	record := s.For(key, t.UID)
	stale := record.OnboardingID != "" && record.OnboardingID != t.OnboardingID
	record.OnboardingID = t.OnboardingID
	earlier := slices.DeleteFunc(s.Of(key), func(other *Record) bool { return other.UID == t.UID || !other.IsOf(t) })
	for _, other := range earlier {
		record.inherit(other)
	}
	if stale || len(earlier) > 0 {
		if err := s.Save(ctx, record); err != nil {
			return nil, err
		}
	}
	for _, other := range earlier {
		if err := s.Delete(ctx, other); err != nil {
			return nil, err
		}
	}
	return record, nil
}

func (r *Record) inherit(earlier *Record) {
	r.External = r.External || earlier.External
	for _, call := range earlier.Calls {
		if !slices.ContainsFunc(r.Calls, func(own Call) bool { return own.Hook.Name == call.Hook.Name }) {
			call.ID = "" // so that the hook hears of the new UID
			r.Calls = append(r.Calls, call)
		}
	}
	for _, target := range earlier.Targets {
		if !slices.ContainsFunc(r.Targets, func(own Target) bool { return own.Ref() == target.Ref() }) {
			target.UID = ""
			r.Targets = append(r.Targets, target)
		}
	}
}
