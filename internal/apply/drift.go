package apply

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

// repair puts back what someone has changed, unless that is a fight.
func (t *target) repair(ctx context.Context, desired *unstructured.Unstructured) error {
	intact, err := t.intact(ctx, desired)
	if err != nil {
		return err
	}
	cached, _ := t.fights.Get(t.ref)
	f, _ := cached.(fight)
	if f.hash != t.stored.Hash {
		f = fight{hash: t.stored.Hash}
	}
	if now := time.Now(); intact {
		return f.held(now)
	} else if err := f.undone(now); err != nil {
		t.fights.Add(t.ref, f)
		return err
	}
	managed, err := t.managed(ctx, desired)
	if err != nil {
		return err
	}
	t.expectReport(Repaired, managed, true)
	err = t.overwrite(ctx, managed, desired, managed.Dropped(t.stored.Adopted))
	// An edit can leave fields that are invalid beside ours. Those of the last editor go.
	if clashing := managed.Clashing(err); !clashing.Empty() {
		err = t.overwrite(ctx, managed, desired, clashing)
	}
	if err != nil {
		return err
	}
	f.repaired(managed.Rival(), time.Now())
	t.fights.Add(t.ref, f)
	if err = f.held(time.Now()); err != nil {
		t.sendReport(ctx) // the part fails, but the repair was made
	}
	return err
}

// recheck puts back what admission has altered, but only once a dry run shows that it would alter less.
func (t *target) recheck(ctx context.Context, desired *unstructured.Unstructured) error {
	managed, err := t.managed(ctx, desired)
	if err != nil {
		return err
	}
	t.applied = managed.Stored
	altered, err := fields.Altered(desired, managed.Stored)
	if err != nil || len(altered) == 0 {
		return err
	}
	tried, err := t.send(ctx, desired, metav1.DryRunAll)
	if refused(err) {
		return nil // as for an immutable field, which the part goes on naming
	} else if err != nil {
		return err
	}
	if left, err := fields.Altered(desired, tried); err != nil || len(left) >= len(altered) {
		return err
	}
	t.expectReport(Repaired, managed, true)
	return t.apply(ctx, desired)
}

// intact reports whether we still manage every field that we applied. That
// is blind to defaults and to how the server spells a value, and needs only
// metadata. The full count depends on the kind's schema, so the first object
// of each shape learns it from a dry run.
func (t *target) intact(ctx context.Context, desired *unstructured.Unstructured) (bool, error) {
	shape := shapeOf(desired, t.stored.Created)
	cached, _ := t.fieldCounts.Get(shape)
	full, known := cached.(int32)
	if !known {
		tried, err := t.send(ctx, desired, metav1.DryRunAll)
		if apierrors.IsInvalid(err) {
			// Someone's edit may clash with it. But some manifests never apply twice, such as one with an empty immutable map.
			managed, err := t.managed(ctx, desired)
			return err == nil && managed.Rival() == "", err
		} else if err != nil {
			return false, err
		}
		// A create counts more fields than an apply, and its full count shows only in an object that has them all.
		if full = ownership.Read(t.ref.Kind, tried).Fields; t.stored.Created {
			managed, err := t.managed(ctx, desired)
			if err != nil {
				return false, err
			}
			if whole, err := managed.HasAllOf(tried); !whole {
				return false, err
			}
			full = t.stored.Fields
		}
		t.fieldCounts.Add(shape, full)
	}
	return t.stored.Fields >= full, nil
}

// shapeOf hashes an object's kind and structure, without its values, and how it was written.
func shapeOf(object *unstructured.Unstructured, created bool) string {
	return nsmeta.Digest(appendShape(strconv.AppendBool([]byte(object.GetAPIVersion()+object.GetKind()), created), object.Object))
}

func appendShape(shape []byte, value any) []byte {
	switch v := value.(type) {
	case map[string]any:
		shape = append(shape, '{')
		for _, key := range slices.Sorted(maps.Keys(v)) {
			shape = appendShape(append(shape, key...), v[key])
		}
		return append(shape, '}')
	case []any:
		shape = append(shape, '[')
		for _, entry := range v {
			shape = appendShape(shape, entry)
		}
		return append(shape, ']')
	default:
		return append(shape, ',')
	}
}
