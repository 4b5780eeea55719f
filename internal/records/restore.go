package records

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// Summary is what the core needs to know of the record.
func (r *Record) Summary() core.Record {
	summary := core.Record{
		UID: r.UID, OnboardingID: r.OnboardingID, External: r.External, OwesRemoval: r.OwesRemoval(),
		AwaitsNamespace: r.restored && r.OwesRemoval(), Note: r.namespaceNote().Encode(), Claim: r.Claim,
	}
	for _, call := range r.Calls {
		summary.Requesters = append(summary.Requesters, call.Requester)
		summary.AwaitsNamespace = summary.AwaitsNamespace && !call.Leaving
	}
	return summary
}

// writtenHere is false for a restored object, even if the tool has put its old managedFields back.
func writtenHere(stored metav1.Object) bool {
	// A create's entry is timed before admission, and the object after it.
	since := stored.GetCreationTimestamp().Add(-kube.RequestTimeout)
	return slices.ContainsFunc(stored.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == ownership.FieldManager && entry.Time != nil && entry.Time.After(since)
	})
}

// Open returns a copy of the tenant's record, or else an empty one. It first moves into it those from before
// a restore, and the objects elsewhere and the shares of any earlier namespace of the name.
func (s *Store) Open(ctx context.Context, key queue.Key, t core.Tenant) (*Record, error) {
	if err := s.migrate(ctx, key, t); err != nil {
		return nil, err
	}
	record := s.For(key, t.UID)
	stale := record.resourceVersion != "" && record.OnboardingID != t.OnboardingID
	record.OnboardingID = t.OnboardingID
	var earlier []*Record
	for _, other := range s.Of(key) {
		if other.UID == t.UID {
			continue
		}
		elsewhere := sets.List(sets.New(record.Elsewhere...).Insert(other.Elsewhere...))
		stale, record.Elsewhere = stale || len(elsewhere) > len(record.Elsewhere), elsewhere
		claim := record.Claim.With(budget.Claim{Shares: other.Claim.Shares})
		stale, record.Claim = stale || !claim.Equal(record.Claim), claim
		if other.Summary().IsOf(t) {
			record.inherit(other)
			earlier = append(earlier, other)
		}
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

// ForRemoval is Open for a part that is being removed, and moves nothing: its hooks know only the UID that they were told.
func (s *Store) ForRemoval(key queue.Key, t core.Tenant) *Record {
	record := s.For(key, t.UID)
	if earlier := s.in(key.Namespace, func(r *Record) bool { return r.Key == key && r.isOf(t) }); record.resourceVersion == "" && len(earlier) > 0 {
		record = earlier[0]
		for i := range record.Targets {
			record.Targets[i].UID = ""
		}
	}
	return record
}

func (r *Record) isOf(t core.Tenant) bool {
	return r.UID == t.UID || (r.OnboardingID != "" && r.Summary().IsOf(t))
}

// Subtract drops what an heir has on record too, and reports whether there was any.
func (r *Record) Subtract(heir *Record) bool {
	before := r.size()
	r.Calls = slices.DeleteFunc(r.Calls, func(call Call) bool {
		return slices.ContainsFunc(heir.Calls, func(theirs Call) bool { return theirs.Hook.URL == call.Hook.URL })
	})
	if !heir.Claim.IsZero() {
		r.Claim = budget.Claim{}
	}
	r.Initial = sets.List(sets.New(r.Initial...).Delete(heir.Initial...))
	r.Elsewhere = sets.List(sets.New(r.Elsewhere...).Delete(heir.Elsewhere...))
	for i, target := range r.Targets {
		r.Targets[i].Edits = slices.DeleteFunc(slices.Clone(target.Edits), func(edit fields.Edit) bool {
			return slices.ContainsFunc(heir.EditsOf(target.Ref()), edit.Touches)
		})
	}
	r.Targets = slices.DeleteFunc(r.Targets, func(target Target) bool { return len(target.Edits) == 0 })
	return r.size() < before
}

func (r *Record) size() int {
	size := len(r.Calls) + len(r.Initial) + len(r.Elsewhere) + len(r.Claim.Shares)
	for _, target := range r.Targets {
		size += len(target.Edits)
	}
	return size
}

// HandOver stores that a subscriber is owed the tenant's removal.
func (s *Store) HandOver(ctx context.Context, key queue.Key, t core.Tenant) error {
	record, err := s.Open(ctx, key, t)
	if err != nil || record.External {
		return err
	}
	record.External = true
	return s.Save(ctx, record)
}

func (r *Record) inherit(earlier *Record) {
	r.External = r.External || earlier.External
	r.Initial = sets.List(sets.New(r.Initial...).Insert(earlier.Initial...))
	r.Ready = sets.List(sets.New(r.Ready...).Insert(earlier.Ready...))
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
