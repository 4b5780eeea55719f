// Package kube reaches objects of any kind with one Component's rights.
package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
)

// RequestTimeout bounds each request, since an API server may answer nothing at all.
const RequestTimeout = 10 * time.Second

// The verbs that each use of a kind takes. A refusal names them all, so that one rule mends it.
var (
	OwnVerbs   = []string{"get", "list", "watch", "create", "patch", "delete"}
	PatchVerbs = []string{"get", "list", "watch", "patch"}
	ReadVerbs  = []string{"get", "list", "watch"}
)

// Client acts as nsonboard, or as a ServiceAccount.
type Client struct {
	config   *rest.Config
	mapper   meta.RESTMapper
	metadata metadata.Interface
	dynamic  dynamic.Interface
}

// New returns a Client with the rights of config.
func New(config *rest.Config, mapper meta.RESTMapper) (*Client, error) {
	c := &Client{config: config, mapper: mapper}
	var err error
	if c.metadata, err = metadata.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("make a metadata client: %w", err)
	}
	if c.dynamic, err = dynamic.NewForConfig(config); err != nil {
		return nil, fmt.Errorf("make a dynamic client: %w", err)
	}
	return c, nil
}

// As returns a Client that impersonates the account, or for nil this one.
func (c *Client) As(account *v1alpha1.ServiceAccountRef) *Client {
	if account == nil {
		return c
	}
	config := rest.CopyConfig(c.config)
	config.Impersonate = rest.ImpersonationConfig{UserName: "system:serviceaccount:" + account.Namespace + ":" + account.Name}
	other, err := New(config, c.mapper)
	if err != nil {
		// Every use goes through the mapper first, and so reports the error.
		return &Client{mapper: brokenMapper{err: err}}
	}
	return other
}

type brokenMapper struct {
	meta.RESTMapper
	err error
}

func (m brokenMapper) RESTMapping(schema.GroupKind, ...string) (*meta.RESTMapping, error) {
	return nil, m.err
}

// Namespaced tells whether a kind lives in a namespace.
func (c *Client) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	mapping, err := c.mapper.RESTMapping(kind.GroupKind(), kind.Version)
	if err != nil {
		return false, err
	}
	return mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
}

// Metadata returns the source of a kind's metadata, in one namespace or, for "", in all.
func (c *Client) Metadata(kind schema.GroupKind, namespace string) (mirror.Source, error) {
	mapping, err := c.mapper.RESTMapping(kind)
	if err != nil {
		return mirror.Source{}, err
	}
	if namespace != "" && mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		return mirror.Source{}, cause.New(cause.InvalidComponent, fmt.Errorf("%s is cluster-scoped, so watchScope: Namespace cannot serve it", kind))
	}
	return mirror.From(c.metadata.Resource(mapping.Resource).Namespace(namespace)), nil
}

// Objects returns the source of a kind's whole objects in a namespace.
func (c *Client) Objects(kind schema.GroupKind, namespace string) (mirror.Source, error) {
	mapping, err := c.mapper.RESTMapping(kind)
	if err != nil {
		return mirror.Source{}, err
	}
	return mirror.From(c.dynamic.Resource(mapping.Resource).Namespace(namespace)), nil
}

// Handle is the way to one object. Its errors do not name the object: the caller does.
type Handle struct {
	ref      render.Ref
	verbs    []string
	metadata metadata.ResourceInterface
	dynamic  dynamic.ResourceInterface
}

// Handle returns the way to an object, in a version of its API or, for "", the preferred one.
func (c *Client) Handle(ref render.Ref, version string, verbs []string) (Handle, error) {
	var versions []string
	if version != "" {
		versions = append(versions, version)
	}
	mapping, err := c.mapper.RESTMapping(ref.Kind, versions...)
	if err != nil {
		return Handle{}, err
	}
	return Handle{
		ref: ref, verbs: verbs,
		metadata: c.metadata.Resource(mapping.Resource).Namespace(ref.Namespace),
		dynamic:  c.dynamic.Resource(mapping.Resource).Namespace(ref.Namespace),
	}, nil
}

// Timed makes one request under RequestTimeout.
func Timed[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return request(ctx)
}

func call[T any](ctx context.Context, h Handle, request func(context.Context) (T, error)) (T, error) {
	result, err := Timed(ctx, request)
	return result, cause.WithRule(withoutObject(err), h.verbs)
}

// GetMetadata reads the object's metadata.
func (h Handle) GetMetadata(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
	return call(ctx, h, func(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
		return h.metadata.Get(ctx, h.ref.Name, metav1.GetOptions{})
	})
}

// Get reads the whole object.
func (h Handle) Get(ctx context.Context) (*unstructured.Unstructured, error) {
	if object := RehearsalOf(ctx).written(h.ref); object != nil {
		return object, nil
	}
	return call(ctx, h, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return h.dynamic.Get(ctx, h.ref.Name, metav1.GetOptions{})
	})
}

// List reads the objects that match a label selector, in the Handle's namespace.
func (h Handle) List(ctx context.Context, selector string) (*unstructured.UnstructuredList, error) {
	list, err := call(ctx, h, func(ctx context.Context) (*unstructured.UnstructuredList, error) {
		return h.dynamic.List(ctx, metav1.ListOptions{LabelSelector: selector})
	})
	if r := RehearsalOf(ctx); r != nil && err == nil {
		err = r.amend(list, h.ref, selector)
	}
	return list, err
}

// Patch sends a patch, and returns the stored object's metadata.
func (h Handle) Patch(ctx context.Context, kind types.PatchType, patch map[string]any, options metav1.PatchOptions) (*metav1.PartialObjectMetadata, error) {
	data, err := json.Marshal(patch)
	if err != nil {
		return nil, fmt.Errorf("encode the patch: %w", err)
	}
	if r := RehearsalOf(ctx); r != nil && len(options.DryRun) == 0 {
		return r.patch(ctx, h, kind, data, options)
	}
	return call(ctx, h, func(ctx context.Context) (*metav1.PartialObjectMetadata, error) {
		return h.metadata.Patch(ctx, h.ref.Name, kind, data, options)
	})
}

// TryCreate runs a create as a dry run.
func (h Handle) TryCreate(ctx context.Context, object *unstructured.Unstructured) error {
	_, err := call(ctx, h, func(ctx context.Context) (*unstructured.Unstructured, error) {
		return h.dynamic.Create(ctx, object, metav1.CreateOptions{DryRun: dryRun})
	})
	return err
}

// Delete deletes the object if it is still the one that was seen, unchanged.
func (h Handle) Delete(ctx context.Context, uid types.UID, resourceVersion string) error {
	if r := RehearsalOf(ctx); r != nil {
		return r.delete(ctx, h)
	}
	_, err := call(ctx, h, func(ctx context.Context) (struct{}, error) {
		return struct{}{}, h.metadata.Delete(ctx, h.ref.Name, metav1.DeleteOptions{
			Preconditions:     &metav1.Preconditions{UID: &uid, ResourceVersion: &resourceVersion},
			PropagationPolicy: new(metav1.DeletePropagationBackground),
		})
	})
	return err
}
