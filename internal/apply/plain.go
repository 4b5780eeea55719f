package apply

import (
	"context"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
)

// An apply costs the API server far more than a create or a merge patch. Those take its place where they come to the same.

// absentVersion makes an apply a create: the API server ignores a stale
// resourceVersion where the object is missing, and answers 409 where it is not.
const absentVersion = "1"

// plainKinds have no default that follows from another field, and no field that an older API server would drop in silence.
var plainKinds = []string{
	"ConfigMap", "Secret", "ServiceAccount", "LimitRange", "ResourceQuota",
	"Role.rbac.authorization.k8s.io", "RoleBinding.rbac.authorization.k8s.io",
}

// sharedLists can hold others' entries, which a merge patch would drop.
var sharedLists = []string{"metadata.finalizers", "metadata.ownerReferences", "secrets", "imagePullSecrets"}

// create makes a missing object. Admission sees a plain create even of one that exists, and a quota then counts
// it twice. So that is only for a first try, and not for a Secret, whose default type it would own.
func (o *object) create(ctx context.Context, marks ownership.Marks) error {
	firstTry := !o.Settled && !o.rendered.Spec.Adopt && marks.Enforced() && o.Ref.Namespace == o.Namespace
	typed, ok := plain(ctx, o.manifest)
	if !firstTry || !ok || o.Ref.Kind.Kind == "Secret" {
		return o.apply(ctx, absentVersion)
	}
	err := o.write(func() (client.Object, error) { return typed, o.handle.Create(ctx, typed, ownership.PlainManager) })
	if apierrors.IsAlreadyExists(err) {
		return o.changedMeanwhile(err)
	}
	return err
}

// onlyValuesChange reports whether the manifest has just the fields that are ours, so that none has to come or go.
func (o *object) onlyValuesChange(marks ownership.Marks) bool {
	if marks.Hash = o.Stored.Hash; marks != o.Stored.Marks || o.Stored.Leaves == nil || o.Stored.Tampered {
		return false
	}
	paths := fields.LeavesOf(o.rendered.Content).Paths()
	return slices.Equal(paths, o.Stored.Leaves.Paths()) &&
		!slices.ContainsFunc(sharedLists, func(list string) bool { return slices.Contains(paths, list) })
}

// setValues sends the manifest as a merge patch, and reads the answer into typed.
func (o *object) setValues(ctx context.Context, typed client.Object) error {
	patch := maps.Clone(o.manifest.Object)
	patch["metadata"] = map[string]any{
		"resourceVersion": o.Stored.ResourceVersion, "labels": typed.GetLabels(), "annotations": typed.GetAnnotations(),
	}
	err := o.write(func() (client.Object, error) { return typed, o.handle.Merge(ctx, typed, patch, ownership.PlainManager) })
	if apierrors.IsNotFound(err) {
		return o.changedMeanwhile(err)
	}
	return err
}

// plain returns the object in its Go type, if a plain write of it owns just what an apply would.
// The apply says what is wrong with one that does not fit.
func plain(ctx context.Context, object *unstructured.Unstructured) (client.Object, bool) {
	kind := object.GroupVersionKind()
	if !slices.Contains(plainKinds, kind.GroupKind().String()) || kind.Version != "v1" ||
		hasEmptyField(object.Object) || kube.DryRunOf(ctx) != nil {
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
