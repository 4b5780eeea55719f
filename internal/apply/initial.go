package apply

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// CreateInitial makes an object that is the tenant's from the start, so it is released as it is made. One that is there stays as it is.
func (a *Applier) CreateInitial(ctx context.Context, tenant Tenant, o render.Object) error {
	t, err := a.target(ctx, tenant, o.Ref, o.Content.GroupVersionKind().Version)
	if err != nil {
		return err
	}
	// It is read first, since an apply onto an existing object can be refused before it is found to be stale.
	if err := t.read(ctx); err != nil || t.stored != nil {
		return err
	}
	if tenant.Restoring {
		return ErrAwaitsRestore
	}
	desired := o.Content.DeepCopy()
	ownership.PutInitial(o.Ref, desired, a.inventory.Component, tenant.Name, tenant.UID)
	if err := t.create(ctx, desired); err != nil && !apierrors.IsConflict(err) {
		return explain(err, o)
	}
	return nil
}
