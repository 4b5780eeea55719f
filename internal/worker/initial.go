package worker

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// ensureInitial makes an object unless the record says that the namespace has had it. The record
// comes second, so that a crash cannot lose the object: the next run finds it there.
func (e *ensuring) ensureInitial(ctx context.Context, o render.Object, record *records.Record) (waiting string, err error) {
	name := e.job.Namespace.Name
	if !slices.Contains(record.Initial, records.InitialKey(o.Ref)) {
		// What a restored part had is in the backup, or was deleted before it.
		if !e.job.Restored {
			if o, err = e.withSource(ctx, name, o); err == nil {
				err = e.applier.CreateInitial(ctx, e.job.tenant(), o)
			}
		}
		if errors.Is(err, apply.ErrAwaitsRestore) {
			return awaitsRestore(o), e.Inventory.FollowTarget(ctx, name, o.Ref)
		} else if err != nil {
			return "", fmt.Errorf("%s: %w", o.Ref, err)
		}
		record.Initial = append(slices.Clip(record.Initial), records.InitialKey(o.Ref))
		if err := e.records.Save(ctx, record); err != nil {
			return "", err
		}
	}
	if o.Spec.ReadyWhen == "" {
		return "", nil
	}
	if err := e.Inventory.FollowTarget(ctx, name, o.Ref); err != nil {
		return "", fmt.Errorf("%s: %w", o.Ref, err)
	}
	if waiting, err = e.await(ctx, e.job, o); apierrors.IsNotFound(err) {
		return "", nil // it is the tenant's to delete, or a finished Job that was cleaned up
	}
	return waiting, err
}
