package apply

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
)

// quotaPatience is how long a quota may take to stop counting an object that is deleted.
const quotaPatience = 5 * time.Second

// orRecreate takes the outcome of an update. If only the object's past stood in the way, it decides again.
func (o *object) orRecreate(ctx context.Context, refusal error) (err error) {
	if len(fields.Invalid(refusal)) == 0 {
		return refusal
	}
	if o.Immutable, err = o.validIfNew(ctx, refusal); err != nil || !o.Immutable {
		return cmp.Or(err, refusal)
	}
	d := o.decide()
	if o.Action = d.Action; d.Action != decide.Recreate {
		return fmt.Errorf("%w (%s)", refusal, d.Err.Error())
	}
	return o.recreate(ctx)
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

// recreate deletes only once a dry run has shown that nothing but the old object stands in the new one's way.
func (o *object) recreate(ctx context.Context) error {
	if _, err := o.handle.TryCreate(ctx, o.manifest); err != nil && !apierrors.IsAlreadyExists(err) && !oneTooMany(err) {
		return fmt.Errorf("not recreated, since the new object would be refused: %w", err)
	}
	if err := o.delete(ctx); err != nil {
		return fmt.Errorf("delete it to recreate it: %w", err)
	}
	const step = 100 * time.Millisecond
	patience := wait.Backoff{Duration: step, Steps: int(quotaPatience / step)}
	return retry.OnError(patience, oneTooMany, func() error { return o.apply(ctx, absentVersion) })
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
