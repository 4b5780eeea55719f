package records

import (
	"context"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// UnknownID is the onboarding ID of a record whose tenant is gone, and cannot be told.
const UnknownID = "unknown"

// migrate stores an onboarding ID in each of a part's records that lacks one, as those of format 1 do.
// One of an earlier UID is the tenant's if that is being restored, and was requested by the same user.
func (s *Store) migrate(ctx context.Context, key queue.Key, t core.Tenant) error {
	for _, record := range s.Of(key) {
		if record.OnboardingID != "" {
			continue
		}
		record.OnboardingID = UnknownID
		if record.UID == t.UID || (t.Restoring && record.Summary().WasRequestedBy(t.Requester)) {
			record.OnboardingID = t.OnboardingID
		}
		if err := s.Save(ctx, record); err != nil {
			return err
		}
	}
	return nil
}
