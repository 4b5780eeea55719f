package apply

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Remove lets go of an object that the tenant no longer renders. It hands a
// shared one to a namespace that still does, releases one that must stay, and deletes any other.
// Prune is what the latest spec says of it, if anything.
func (a *Applier) Remove(ctx context.Context, tenant Tenant, ref render.Ref, prune *bool) error {
	t, err := a.target(ctx, tenant, ref, "")
	if err == nil {
		err = t.retrying(ctx, func() error { return t.letGo(ctx, prune) })
	}
	if err != nil {
		return fmt.Errorf("remove %s: %w", ref, err)
	}
	return nil
}

func (t *target) letGo(ctx context.Context, prune *bool) error {
	stored := t.stored
	if stored == nil || stored.Component != t.inventory.Component || stored.For != t.tenant.Name || stored.Terminating {
		return nil
	}
	marks := stored.Marks
	var err error
	switch heir := t.heir(ctx); {
	case heir != "":
		marks.For, marks.Owner = heir, ""
		err = t.remark(ctx, marks, true)
	case stored.Keep || !ptr.Deref(prune, stored.Prune || !ownership.NeedsPruneMark(t.ref.Kind)):
		marks.Owner = ""
		err = t.remark(ctx, marks, false)
	default:
		err = t.delete(ctx)
		t.report = &Report{Reason: Pruned, Object: corev1.ObjectReference{
			APIVersion: t.inventory.Client.APIVersion(t.ref.Kind), Kind: t.ref.Kind.Kind, Namespace: t.ref.Namespace, Name: t.ref.Name, UID: stored.UID,
		}}
	}
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// heir finds another namespace that renders a shared object. Failing that, it
// takes one that cannot be rendered now, since a render error never causes a delete.
func (t *target) heir(ctx context.Context) string {
	if !t.stored.Shared {
		return ""
	}
	doubtful := ""
	for _, namespace := range t.neighbours.Members() {
		if namespace == t.tenant.Name {
			continue
		}
		hash, known := t.neighbours.Claim(ctx, namespace, t.ref)
		if hash != "" {
			return namespace
		}
		if !known {
			doubtful = namespace
		}
	}
	return doubtful
}

func (t *target) delete(ctx context.Context) error {
	return t.mirror.Remove(t.key, func() error {
		err := t.handle.Delete(ctx, t.stored.UID, t.stored.ResourceVersion)
		if apierrors.IsNotFound(err) {
			return nil
		}
		return err
	})
}
