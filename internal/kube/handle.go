package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Handle is the way to one object. Its errors do not name the object: the caller does.
type Handle struct {
	client  *Client
	ref     render.Ref
	version string
	verbs   []string
}

// Handle returns the way to an object, in a version of its API or, for "", the preferred one.
func (c *Client) Handle(ref render.Ref, version string, verbs []string) Handle {
	return Handle{client: c, ref: ref, version: version, verbs: verbs}
}

// endpoint is where the object's kind is served, for one request.
type endpoint struct {
	metadata metadata.ResourceInterface
	dynamic  dynamic.ResourceInterface
}

func call[T any](ctx context.Context, h Handle, request func(context.Context, endpoint) (T, error)) (T, error) {
	result, err := served(h.client, h.ref.Kind.WithVersion(h.version), func(mapping *meta.RESTMapping) (T, error) {
		at := endpoint{
			h.client.metadata.Resource(mapping.Resource).Namespace(h.ref.Namespace),
			h.client.dynamic.Resource(mapping.Resource).Namespace(h.ref.Namespace),
		}
		return Timed(ctx, h.ref.Kind.Kind, func(ctx context.Context) (T, error) { return request(ctx, at) })
	})
	return result, h.withRule(withoutObject(err))
}

func (h Handle) withRule(err error) error {
	return cause.InNamespace(h.ref.Namespace, h.client.WithRule(err, h.verbs))
}

// GetMetadata reads the stored object's metadata. It knows nothing of a dry run.
func (h Handle) GetMetadata(ctx context.Context) (metav1.Object, error) {
	return call(ctx, h, func(ctx context.Context, at endpoint) (metav1.Object, error) {
		return at.metadata.Get(ctx, h.ref.Name, metav1.GetOptions{})
	})
}

// Get reads the whole object.
func (h Handle) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	switch object, simulated := DryRunOf(ctx).Object(h.ref); {
	case object != nil:
		return object, nil
	case simulated:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: h.ref.Kind.Kind}, h.ref.Name)
	}
	return call(ctx, h, func(ctx context.Context, at endpoint) (*unstructured.Unstructured, error) {
		return at.dynamic.Get(ctx, h.ref.Name, metav1.GetOptions{})
	})
}

// List reads the objects that match a label selector, in the Handle's namespace.
func (h Handle) List(ctx context.Context, selector string) (*unstructured.UnstructuredList, error) {
	list, err := call(ctx, h, func(ctx context.Context, at endpoint) (*unstructured.UnstructuredList, error) {
		return at.dynamic.List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if r := DryRunOf(ctx); r != nil && err == nil {
		err = r.amend(list, h.ref, selector)
	}
	return list, err
}

// Patch sends a patch, and returns the object as stored.
func (h Handle) Patch(ctx context.Context, kind types.PatchType, patch map[string]any, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, fmt.Errorf("encode the patch: %w", err)
	}
	if r := DryRunOf(ctx); r != nil {
		return r.patch(ctx, h, kind, data, options)
	}
	return h.patch(ctx, kind, data, options)
}

// Update sends the difference between two versions of the object, if there is one, and returns the object as stored.
// Unless it is a dry run, the object must not have changed since the first.
func (h Handle) Update(ctx context.Context, before, after *unstructured.Unstructured, manager string, dryRun ...string) (*unstructured.Unstructured, error) {
	from, fromErr := json.Marshal(before)
	to, toErr := json.Marshal(after)
	if err := errors.Join(fromErr, toErr); err != nil {
		return nil, fmt.Errorf("encode the object: %w", err)
	}
	difference, err := jsonpatch.CreateMergePatch(from, to)
	if err != nil {
		return nil, fmt.Errorf("make the patch: %w", err)
	}
	body := &unstructured.Unstructured{}
	if err := kjson.Unmarshal(difference, &body.Object); err != nil {
		return nil, fmt.Errorf("read the patch: %w", err)
	}
	if len(body.Object) == 0 {
		return before, nil
	}
	if len(dryRun) == 0 {
		body.SetResourceVersion(before.GetResourceVersion())
	}
	return h.Patch(ctx, types.MergePatchType, body.Object, metav1.PatchOptions{FieldManager: manager, FieldValidation: metav1.FieldValidationStrict, DryRun: dryRun})
}

func (h Handle) patch(ctx context.Context, kind types.PatchType, data []byte, options metav1.PatchOptions) (*unstructured.Unstructured, error) {
	return call(ctx, h, func(ctx context.Context, at endpoint) (*unstructured.Unstructured, error) {
		return at.dynamic.Patch(ctx, h.ref.Name, kind, data, options)
	})
}

// Create makes an object of a built-in kind, in protobuf, and leaves it as stored. It knows nothing of a dry run.
func (h Handle) Create(ctx context.Context, object client.Object, manager string) error {
	return h.typed(ctx, object, func(ctx context.Context) error {
		return h.client.typed.Create(ctx, object, client.FieldOwner(manager))
	})
}

// Merge is Create for a merge patch. The caller vouches for the fields, since validation would parse them twice more.
func (h Handle) Merge(ctx context.Context, object client.Object, patch map[string]any, manager string) error {
	data, err := json.Marshal(patch)
	if err != nil {
		return fmt.Errorf("encode the patch: %w", err)
	}
	return h.typed(ctx, object, func(ctx context.Context) error {
		return h.client.typed.Patch(ctx, object, client.RawPatch(types.MergePatchType, data),
			client.FieldOwner(manager), client.FieldValidation(metav1.FieldValidationIgnore))
	})
}

func (h Handle) typed(ctx context.Context, object client.Object, request func(context.Context) error) error {
	_, err := Timed(ctx, h.ref.Kind.Kind, func(ctx context.Context) (struct{}, error) { return struct{}{}, request(ctx) })
	object.GetObjectKind().SetGroupVersionKind(h.ref.Kind.WithVersion(h.version))
	return h.withRule(withoutObject(err))
}

// TryCreate runs a create as a dry run.
func (h Handle) TryCreate(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	return call(ctx, h, func(ctx context.Context, at endpoint) (*unstructured.Unstructured, error) {
		return at.dynamic.Create(ctx, object, metav1.CreateOptions{DryRun: onServer})
	})
}

// TryCreateTwin is TryCreate under another name, and so shows what a create would make of an object that exists.
func (h Handle) TryCreateTwin(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	twin := object.DeepCopy()
	twin.SetName("nsonboard-dry-run")
	twin, err := h.TryCreate(ctx, twin)
	if err == nil {
		twin.SetName(h.ref.Name)
	}
	return twin, err
}

// Delete deletes the object if it is still the one that was seen, unchanged.
func (h Handle) Delete(ctx context.Context, uid types.UID, resourceVersion string) error {
	if r := DryRunOf(ctx); r != nil {
		return r.delete(ctx, h)
	}
	return h.delete(ctx, metav1.DeleteOptions{
		Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &resourceVersion},
		PropagationPolicy: new(metav1.DeletePropagationBackground),
	})
}

func (h Handle) delete(ctx context.Context, options metav1.DeleteOptions) error {
	_, err := call(ctx, h, func(ctx context.Context, at endpoint) (struct{}, error) {
		return struct{}{}, at.dynamic.Delete(ctx, h.ref.Name, options)
	})
	return err
}
