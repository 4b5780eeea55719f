package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// absentVersion makes an apply a create: the API server ignores a stale
// resourceVersion where the object is missing, and answers 409 where it is not.
const absentVersion = "1"

// plainKinds have no default that a create would own, and no field that an older API server would drop in silence.
var plainKinds = []string{
	"ConfigMap", "ServiceAccount", "LimitRange", "ResourceQuota",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
}

// create makes a missing object by an apply.
func (t *target) create(ctx context.Context, desired *unstructured.Unstructured) error {
	desired.SetResourceVersion(absentVersion)
	return t.apply(ctx, desired)
}

// createCheaply uses a plain create where that comes to the same. Admission sees one even of an object that
// exists, and a quota then counts it twice. So it is only for a first try, of an object that should not be there.
func (t *target) createCheaply(ctx context.Context, o render.Object, desired *unstructured.Unstructured) error {
	if t.tenant.Settled || o.Spec.Adopt || o.Spec.Mode == v1alpha1.ModeCreateOnce || t.ref.Namespace != t.tenant.Name || kube.DryRunOf(ctx) != nil {
		return t.create(ctx, desired)
	}
	typed, ok := plain(desired)
	if !ok {
		return t.create(ctx, desired)
	}
	desired.SetResourceVersion(absentVersion) // not sent, but part of the shape that a later check looks up
	err := t.write(desired, func() (*unstructured.Unstructured, error) {
		return t.handle.Create(ctx, typed, ownership.CreateManager)
	})
	if apierrors.IsAlreadyExists(err) {
		return apierrors.NewConflict(schema.GroupResource{Resource: t.ref.Kind.Kind}, t.ref.Name, err)
	}
	return err
}

// plain returns the object in its Go type, if a create of that owns just what an apply would. The apply says what is wrong with one that does not fit.
func plain(object *unstructured.Unstructured) (client.Object, bool) {
	kind := object.GroupVersionKind()
	if !slices.Contains(plainKinds, kind.GroupKind().String()) || kind.Version != "v1" || hasEmptyField(object.Object) {
		return nil, false
	}
	made, err := scheme.Scheme.New(kind)
	typed, ok := made.(client.Object)
	return typed, err == nil && ok && runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, typed, true) == nil
}

// hasEmptyField finds the likes of `subjects: []`, which only an apply can own, and so keep empty.
func hasEmptyField(value any) bool {
	switch v := value.(type) {
	case map[string]any:
		for _, field := range v {
			if hasEmptyField(field) {
				return true
			}
		}
		return len(v) == 0
	case []any:
		return len(v) == 0
	default:
		return v == nil || v == ""
	}
}
