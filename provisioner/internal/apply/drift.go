package apply

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
)

// intact reports whether we still manage every field that we applied. That
// is blind to defaults and to how the server spells a value, and needs only
// metadata. The full count depends on the kind's schema, so the first object
// of each shape learns it from a dry run.
func (t *target) intact(ctx context.Context, desired *unstructured.Unstructured) (bool, error) {
	shape := shapeOf(desired)
	if _, known := t.fields.Get(shape); !known {
		if _, err := t.send(ctx, desired, metav1.DryRunAll); onlyImmutableFields(err) || len(clashesOf(err)) > 0 {
			return false, nil
		} else if err != nil {
			return false, err
		}
	}
	cached, _ := t.fields.Get(shape)
	full, known := cached.(int32)
	return known && t.stored.Fields >= full, nil
}

func (t *target) apply(ctx context.Context, desired *unstructured.Unstructured) error {
	return t.mirror.Write(t.key, func() (metav1.Object, error) { return t.send(ctx, desired) })
}

func (t *target) send(ctx context.Context, desired *unstructured.Unstructured, dryRun ...string) (metav1.Object, error) {
	stored, err := t.handle.Patch(ctx, types.ApplyPatchType, desired.Object, metav1.PatchOptions{
		FieldManager: ownership.FieldManager, Force: new(true), DryRun: dryRun,
		// An apply refuses unknown fields anyway. This spares the server a second parse, for duplicate keys.
		FieldValidation: metav1.FieldValidationIgnore,
	})
	if err != nil {
		return nil, err
	}
	t.fields.Add(shapeOf(desired), ownership.Read(t.ref.Kind, stored).Fields)
	return stored, nil
}

// shapeOf hashes an object's kind and structure, without its values.
func shapeOf(object *unstructured.Unstructured) string {
	return render.Digest(appendShape([]byte(object.GetAPIVersion()+object.GetKind()), object.Object))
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
