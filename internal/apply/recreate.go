package apply

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/render"
)

func isBinding(o render.Object) bool {
	return o.Ref.Kind.Group == rbacv1.GroupName && (o.Ref.Kind.Kind == "RoleBinding" || o.Ref.Kind.Kind == "ClusterRoleBinding")
}

func recreates(o render.Object) bool {
	mayDelete := ptr.Deref(o.Spec.Prune, !render.HoldsData(o.Ref.Kind))
	return mayDelete && (o.Spec.Recreate || isBinding(o))
}

// quotaPatience is how long a quota may take to stop counting an object that is deleted.
const quotaPatience = 5 * time.Second

// recreate deletes only once a dry run has shown that nothing but the old object stands in the new one's way.
func (t *target) recreate(ctx context.Context, desired *unstructured.Unstructured) error {
	desired.SetResourceVersion("")
	if _, err := t.handle.TryCreate(ctx, desired); err != nil && !apierrors.IsAlreadyExists(err) && !oneTooMany(err) {
		return fmt.Errorf("not recreated, since the new object would be refused: %w", err)
	}
	if err := t.delete(ctx); err != nil {
		return fmt.Errorf("delete it to recreate it: %w", err)
	}
	const step = 100 * time.Millisecond
	return retry.OnError(wait.Backoff{Duration: step, Steps: int(quotaPatience / step)}, oneTooMany, func() error { return t.create(ctx, desired) })
}

var (
	// A quota's refusal has no typed cause. It is the last check of all, so the object has passed the others.
	exceeded = regexp.MustCompile(`exceeded quota: \S+, requested: \S+, used: (\S+), limited: (\S+)`)
	counted  = regexp.MustCompile(`^(count/.+|configmaps|persistentvolumeclaims|pods|replicationcontrollers|resourcequotas|secrets|services)=`)
)

// oneTooMany reports whether a quota refuses an object only because the count of its kind is exactly at the limit.
func oneTooMany(err error) bool {
	if !apierrors.IsForbidden(err) {
		return false
	}
	found := exceeded.FindStringSubmatch(err.Error())
	return found != nil && found[1] == found[2] && !slices.ContainsFunc(strings.Split(found[1], ","), func(use string) bool { return !counted.MatchString(use) })
}
