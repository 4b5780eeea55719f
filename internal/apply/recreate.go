package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
)

const (
	// quotaPatience is how long a quota may take to stop counting an object that is deleted.
	quotaPatience = 5 * time.Second
	// thawManager is not ours, so that a crash in the middle of a thaw costs no other writer a field.
	thawManager = "nsonboard-thaw"
)

// orRecreate takes the outcome of an update. If only the object's past stood in the way, it decides again.
func (o *object) orRecreate(ctx context.Context, refusal error) (err error) {
	if len(fields.Invalid(refusal)) == 0 {
		return refusal
	}
	if o.Immutable, err = o.validIfNew(ctx, refusal); err != nil || !o.Immutable {
		return cmp.Or(err, refusal)
	}
	o.Frozen = o.Ref.Kind.Group == "" && o.whole.Object["immutable"] == true && o.manifest.Object["immutable"] != true
	d := o.decide()
	switch o.Action = d.Action; {
	case d.Action == decide.Recreate && o.Frozen:
		return o.thaw(ctx)
	case d.Action == decide.Recreate:
		return o.recreate(ctx)
	case o.Frozen:
		return d.Err
	default:
		return fmt.Errorf("%w (%s)", refusal, d.Err.Error())
	}
}

// thaw makes a ConfigMap or a Secret again as it is, other writers' keys included, but no longer immutable. It then has its update.
func (o *object) thaw(ctx context.Context) error {
	managed, err := o.managed(ctx)
	if err != nil {
		return err
	}
	twin := o.whole.DeepCopy()
	if kube.DryRunOf(ctx) != nil {
		twin = managed.Applied(managed.Dropped())
	}
	delete(twin.Object, "immutable")
	for _, name := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
		unstructured.RemoveNestedField(twin.Object, "metadata", name)
	}
	if kube.DryRunOf(ctx) != nil {
		o.manifest = twin
		return o.recreate(ctx)
	}
	if err := o.replace(ctx, twin, func() error { return o.handle.Create(ctx, twin, thawManager) }); err != nil {
		return err
	}
	if _, err := o.patchMetadata(ctx, map[string]any{"uid": twin.GetUID(), "managedFields": o.whole.GetManagedFields()}); err != nil {
		return fmt.Errorf("give the fields back to their writers: %w", err)
	}
	return o.changedMeanwhile(errors.New("someone keeps making it immutable"))
}

// validIfNew reports whether a create of what the update would have stored meets none of the update's faults.
// So nothing hangs on their wording, and a typo or a clash with another writer's field deletes nothing.
func (o *object) validIfNew(ctx context.Context, refusal error) (bool, error) {
	managed, err := o.managed(ctx)
	if err != nil {
		return false, err
	}
	merged := managed.Applied(managed.Dropped())
	merged.SetResourceVersion("")
	if _, err = o.handle.TryCreate(ctx, merged); err != nil && !apierrors.IsAlreadyExists(err) && !refused(err) {
		return false, err
	}
	return !sets.New(fields.Invalid(err)...).HasAny(fields.Invalid(refusal)...), nil
}

func (o *object) recreate(ctx context.Context) error {
	return o.replace(ctx, o.manifest, func() error { return o.apply(ctx, absentVersion) })
}

// replace deletes only once a dry run has shown that nothing but the old object stands in the new one's way.
func (o *object) replace(ctx context.Context, with *unstructured.Unstructured, create func() error) error {
	if _, err := o.handle.TryCreate(ctx, with); err != nil && !apierrors.IsAlreadyExists(err) && !oneTooMany(err) {
		return fmt.Errorf("not recreated, since the new object would be refused: %w", err)
	}
	if err := o.delete(ctx); err != nil {
		return fmt.Errorf("delete it to recreate it: %w", err)
	}
	const step = 100 * time.Millisecond
	return retry.OnError(wait.Backoff{Duration: step, Steps: int(quotaPatience / step)}, oneTooMany, create)
}

var (
	// A quota's refusal has no typed cause. It is the last check of all, so the object has passed the others.
	// No policy or webhook can give this message, since the API server puts their names first.
	exceeded = regexp.MustCompile(`^\S+ "[^"]+" is forbidden: exceeded quota: \S+, requested: \S+, used: (\S+), limited: (\S+)`)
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
