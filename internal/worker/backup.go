package worker

import (
	"context"
	"slices"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/records"
)

// othersRecords returns the other Components' records of the tenant.
func (r *Run) othersRecords() []*records.Record { return r.records.Beside(r.job.Key, r.job.Tenant()) }

// relieveMissing takes what the part has inherited off the restored records of Components that are gone, since no run will.
func (r *Run) relieveMissing(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { // another heir may be at it too
		for _, other := range slices.DeleteFunc(r.othersRecords(), func(other *records.Record) bool { return other.UID == r.record.UID }) {
			if r.neighbour(other.Key).Component == nil && other.Subtract(r.record) {
				if err := client.IgnoreNotFound(r.records.Save(ctx, other)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
