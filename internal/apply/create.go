package apply

import (
	"context"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

// absentVersion makes an apply a create: the API server ignores a stale
// resourceVersion where the object is missing, and answers 409 where it is not.
const absentVersion = "1"

// plainKinds have no default that a create would own, and no field that an older API server would drop in silence.
var plainKinds = []string{
	"ConfigMap", "ServiceAccount", "LimitRange", "ResourceQuota",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
}

// create makes a missing object by an apply, or by a plain create where that comes to the same. Admission sees a create
// even of an object that exists, and a quota then counts it twice. So it is only for a first try.
func (o *object) create(ctx context.Context, marks ownership.Marks) error {
	firstTry := !o.Settled && !o.rendered.Spec.Adopt && marks.Enforced() && o.Ref.Namespace == o.Namespace
	if !firstTry || kube.DryRunOf(ctx) != nil {
		return o.apply(ctx, absentVersion)
	}
	typed, ok := plain(o.manifest)
	if !ok {
		return o.apply(ctx, absentVersion)
	}
	err := o.write(func() (*unstructured.Unstructured, error) {
		return o.handle.Create(ctx, typed, ownership.CreateManager)
	})
	if apierrors.IsAlreadyExists(err) {
		return o.changedMeanwhile(err)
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
