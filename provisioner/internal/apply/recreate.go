package apply

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/render"
)

// immutable matches how the API server and common CRDs word a field that cannot change.
var immutable = regexp.MustCompile(`(?i)immutable|(cannot|may not|can not|must not) (be )?(change|update|modif)|updates to .* are forbidden`)

// onlyImmutableFields reports whether a new object would pass where the update did not.
// Any other 422 is a typo, and no reason to delete a healthy object.
func onlyImmutableFields(err error) bool {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return false
	}
	causes := status.ErrStatus.Details.Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !immutable.MatchString(c.Message) })
}

func isBinding(o render.Object) bool {
	return o.Ref.Kind.Group == rbacv1.GroupName && (o.Ref.Kind.Kind == "RoleBinding" || o.Ref.Kind.Kind == "ClusterRoleBinding")
}

func recreates(o render.Object) bool {
	neverDeleted := o.Spec.Prune != nil && !*o.Spec.Prune
	return !neverDeleted && (o.Spec.Recreate || isBinding(o))
}

// recreate deletes only once a dry run has shown that nothing but the old object stands in the new one's way.
func (t *target) recreate(ctx context.Context, desired *unstructured.Unstructured) error {
	desired.SetResourceVersion("")
	if _, err := t.handle.TryCreate(ctx, desired); err != nil && !apierrors.IsAlreadyExists(err) {
		return fmt.Errorf("not recreated, since the new object would be refused: %w", err)
	}
	if err := t.delete(ctx); err != nil {
		return fmt.Errorf("delete it to recreate it: %w", err)
	}
	desired.SetResourceVersion(absentVersion)
	return t.apply(ctx, desired)
}
