package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// prune deletes an object, and finds out whether it is gone.
func (o *object) prune(ctx context.Context, report *Report) error {
	if err := o.delete(ctx); err != nil {
		return err
	}
	o.setReport(report)
	if !o.Stored.Finalizers && !render.HoldsData(o.Ref.Kind) && o.Ref.Kind.String() != "Pod" { // these take their time even so
		return nil
	}
	if err := o.read(ctx); err != nil || o.Stored == nil || !o.Stored.Terminating {
		return err
	}
	report.Lingers = true
	return o.act(ctx, o.decide())
}

// delete first makes sure that a role or a binding grants nothing while a finalizer holds it.
func (o *object) delete(ctx context.Context) (revokeErr error) {
	if o.Stored.Finalizers && render.IsRBAC(o.Ref.Kind) && kube.DryRunOf(ctx) == nil {
		if revokeErr = o.revoke(ctx, false); apierrors.IsConflict(revokeErr) {
			return revokeErr
		}
	}
	return cmp.Or(o.mirror.Remove(o.key, func() error {
		return client.IgnoreNotFound(o.handle.Delete(ctx, o.Stored.UID, o.Stored.ResourceVersion))
	}), revokeErr)
}

// linger sees to an object that is left as it is.
func (o *object) linger(ctx context.Context, d decide.Decision) error {
	if d.Action == decide.Wait {
		o.inventory.Follow(o.Namespace, o.Ref)
	}
	if d.Revoke {
		if err := o.revoke(ctx, false); err != nil {
			return err
		}
	}
	if d.Action != decide.Wait || o.Stored == nil || !o.Stored.Terminating {
		return nil
	}
	err := o.readWhole(ctx)
	if err == nil && len(o.whole.GetFinalizers()) > 0 {
		o.Why += ": " + strings.Join(o.whole.GetFinalizers(), ", ")
	}
	return err
}

// orRevoke takes the outcome of an update. One bad subject in a tenant's list must not keep those who have left it in the binding.
// After an edit of the spec it is more likely a typo, which must not lock everyone out.
func (o *object) orRevoke(ctx context.Context, refusal error) error {
	if !refused(refusal) || !render.IsBinding(o.Ref.Kind) || o.Edited || o.Stored.Component != o.Component {
		return refusal
	}
	return errors.Join(refusal, o.revoke(ctx, o.Unproven))
}

// Revoke takes from an enforced binding the subjects that are no longer rendered, and gives it none.
func (a *Applier) Revoke(ctx context.Context, request Request, rendered render.Object) error {
	if !render.IsBinding(rendered.Ref.Kind) || !rendered.Owned() || request.Edited {
		return nil
	}
	o, err := a.open(ctx, request, rendered.Content.GroupVersionKind().Version)
	if err != nil || o.Stored == nil || !o.Stored.Enforced() || o.Stored.For != o.Namespace {
		return err
	}
	o.manifest = rendered.Content
	return o.revoke(ctx, o.Unproven)
}

// revoke takes from a binding the subjects, and from a role the rules, that are not rendered for it.
// With byName a subject stays while its name does, since the rest of the rendering may be a typo.
func (o *object) revoke(ctx context.Context, byName bool) error {
	if err := o.readWhole(ctx); err != nil {
		return err
	}
	field, after := "rules", o.whole.DeepCopy()
	var wanted kube.Grant
	stored, err := kube.GrantIn(o.whole)
	if o.manifest != nil && err == nil {
		wanted, err = kube.GrantIn(o.manifest)
	}
	if err != nil {
		return err
	}
	var kept []any
	if render.IsBinding(o.Ref.Kind) {
		field = "subjects"
	}
	all, _ := after.Object[field].([]any)
	for i, entry := range all {
		if stays(stored, wanted, i, byName) {
			kept = append(kept, entry)
		}
	}
	if len(kept) == len(all) {
		return nil
	}
	after.Object[field] = kept
	if err := o.mirror.Write(o.key, func() (_ metav1.Object, err error) {
		if after, err = o.handle.Update(ctx, o.whole, after, ownership.FieldManager); err == nil {
			o.whole, o.Stored = after, new(fields.Summarize(o.Ref.Kind, after))
		}
		return after, err
	}); err != nil {
		return fmt.Errorf("take away its %s: %w", field, err)
	}
	return nil
}

// stays reports whether one of a stored role's rules, or of a stored binding's subjects, is still wanted.
func stays(stored, wanted kube.Grant, i int, byName bool) bool {
	if len(stored.Rules) > 0 {
		return slices.ContainsFunc(wanted.Rules, func(rule rbacv1.PolicyRule) bool { return reflect.DeepEqual(rule, stored.Rules[i]) })
	}
	have, sameRole := stored.Subjects[i], stored.RoleRef.Kind == wanted.RoleRef.Kind && stored.RoleRef.Name == wanted.RoleRef.Name
	return slices.ContainsFunc(wanted.Subjects, func(s rbacv1.Subject) bool {
		return s.Name == have.Name && (byName || (sameRole && s.Kind == have.Kind && s.Namespace == have.Namespace))
	})
}
