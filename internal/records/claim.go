package records

import (
	"context"
	"slices"

	"github.com/nsonboard/nsonboard/internal/budget"
)

// SetClaim stores a part's claim in one of its records, and then takes it off the others.
// That of a namespace which is gone has no UID: its claim stays where it is, or goes.
func (s *Store) SetClaim(ctx context.Context, record *Record, claim budget.Claim) error {
	if record.UID == "" && !claim.IsZero() {
		return nil
	}
	all := slices.DeleteFunc(s.Of(record.Key), record.isSame)
	for _, each := range append([]*Record{record}, all...) {
		if !each.Claim.Equal(claim) {
			each.Claim = claim
			if err := s.Save(ctx, each); err != nil {
				return err
			}
		}
		claim = budget.Claim{}
	}
	return nil
}
