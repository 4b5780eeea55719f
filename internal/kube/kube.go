// Package kube reaches objects of any kind with one Component's rights.
package kube

import (
	"context"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// RequestTimeout bounds each request, since an API server may answer nothing at all. It is above
// the 34 s that the API server gives a write, so that one gets through any webhook that kubectl gets through.
const RequestTimeout = 35 * time.Second

// The verbs that each use of a kind takes. A refusal names them all, so that one rule mends it.
var (
	OwnVerbs   = []string{"get", "list", "watch", "create", "patch", "delete"}
	PatchVerbs = []string{"get", "list", "watch", "patch"}
	ReadVerbs  = []string{"get", "list", "watch"}
)

// Client acts as nsonboard, or as a ServiceAccount.
type Client struct {
	config    *rest.Config
	discovery *apiDiscovery
	metadata  metadata.Interface
	dynamic   dynamic.Interface
	typed     client.WithWatch
	// err is what every request fails with, if the Client could not be made.
	err error
}

// New returns a Client with the rights of config.
func New(config *rest.Config, mapper meta.RESTMapper) (*Client, error) {
	c := newClient(config, &apiDiscovery{config: config, mapper: mapper})
	return c, c.err
}

func newClient(config *rest.Config, d *apiDiscovery) *Client {
	c := &Client{config: config, discovery: d}
	if c.metadata, c.err = metadata.NewForConfig(config); c.err == nil {
		c.dynamic, c.err = dynamic.NewForConfig(config)
	}
	if c.err == nil {
		c.typed, c.err = client.NewWithWatch(config, client.Options{Mapper: d.current()})
	}
	if c.err != nil {
		c.err = fmt.Errorf("make a Kubernetes client: %w", c.err)
	}
	return c
}

// As returns a Client that impersonates the account, or for nil this one.
func (c *Client) As(account *v1alpha1.ServiceAccountRef) *Client {
	if account == nil {
		return c
	}
	config := rest.CopyConfig(c.config)
	user, _ := Identity(account)
	config.Impersonate = rest.ImpersonationConfig{UserName: user}
	return newClient(config, c.discovery)
}

// WithRule is cause.WithRule. It also knows whom we impersonate, which the refusal of a newer API server does not say.
func (c *Client) WithRule(err error, verbs []string, names ...string) error {
	if user := c.config.Impersonate.UserName; user != "" && apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot impersonate-on:") {
		return cause.Needs(err, rbacv1.PolicyRule{
			APIGroups: []string{""}, Resources: []string{"serviceaccounts"}, Verbs: []string{"impersonate"}, ResourceNames: []string{user[strings.LastIndex(user, ":")+1:]},
		})
	}
	return cause.WithRule(err, verbs, names...)
}

// Namespaced tells whether a kind lives in a namespace.
func (c *Client) Namespaced(kind schema.GroupVersionKind) (bool, error) {
	return served(c, kind, func(mapping *meta.RESTMapping) (bool, error) {
		return mapping.Scope.Name() == meta.RESTScopeNameNamespace, nil
	})
}

// NamespacedIfServed takes a kind that the cluster lacks for namespaced.
func (c *Client) NamespacedIfServed(kind schema.GroupKind) (bool, error) {
	namespaced, err := c.Namespaced(kind.WithVersion(""))
	if meta.IsNoMatchError(err) {
		return true, nil
	}
	return namespaced, err
}

// APIVersion returns the one that the API server prefers for a kind, or nothing if the kind is gone.
func (c *Client) APIVersion(kind schema.GroupKind) string {
	version, err := served(c, kind.WithVersion(""), func(m *meta.RESTMapping) (string, error) { return m.Resource.GroupVersion().String(), nil })
	if err != nil {
		return ""
	}
	return version
}

// CheckScope returns an error unless a kind can be watched in one namespace or, for "", in all.
func (c *Client) CheckScope(kind schema.GroupKind, namespace string) error {
	namespaced, err := c.Namespaced(kind.WithVersion(""))
	if err == nil && namespace != "" && !namespaced {
		return cause.New(v1alpha1.ReasonInvalidComponent, fmt.Errorf("%s is cluster-scoped, so watchScope: Namespace cannot serve it", kind))
	}
	return err
}

// Metadata returns the source of a kind's metadata, in one namespace or, for "", in all.
func (c *Client) Metadata(kind schema.GroupKind, namespace string) mirror.Source {
	return c.source(kind, func(resource schema.GroupVersionResource) mirror.Source {
		return mirror.From(c.metadata.Resource(resource).Namespace(namespace))
	})
}

// Objects is Metadata for whole objects.
func (c *Client) Objects(kind schema.GroupKind, namespace string) mirror.Source {
	return c.source(kind, func(resource schema.GroupVersionResource) mirror.Source {
		return mirror.From(c.dynamic.Resource(resource).Namespace(namespace))
	})
}

// settledKinds have had no new field for years, so their Go types hold all that an API server sends.
var settledKinds = map[string]client.ObjectList{
	"ConfigMap": &corev1.ConfigMapList{}, "Secret": &corev1.SecretList{}, "ServiceAccount": &corev1.ServiceAccountList{},
	"LimitRange": &corev1.LimitRangeList{}, "ResourceQuota": &corev1.ResourceQuotaList{},
	"Role.rbac.authorization.k8s.io": &rbacv1.RoleList{}, "RoleBinding.rbac.authorization.k8s.io": &rbacv1.RoleBindingList{},
	"NetworkPolicy.networking.k8s.io": &networkingv1.NetworkPolicyList{},
}

// CheapObjects is Objects, but gives those of the commonest kinds in their Go types. Protobuf costs both sides far less.
func (c *Client) CheapObjects(kind schema.GroupKind, namespace string) mirror.Source {
	if list := settledKinds[kind.String()]; list != nil && c.err == nil {
		return mirror.FromList(c.typed, list, namespace)
	}
	return c.Objects(kind, namespace)
}

// PageSize is how many whole objects of a kind to list at once: few where each may hold a megabyte, and else many, which is quicker.
func PageSize(kind schema.GroupKind) int64 {
	if name := kind.String(); settledKinds[name] == nil || name == "ConfigMap" || name == "Secret" {
		return 50
	}
	return 500
}

// Each lists a kind page by page, in one namespace or, for "", in all. With a name it lists only objects of that name.
func (c *Client) Each(ctx context.Context, kind schema.GroupVersionKind, namespace, name string, visit func(*unstructured.Unstructured) error) error {
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", name).String()
	}
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return served(c, kind, func(m *meta.RESTMapping) (runtime.Object, error) {
			return Timed(ctx, kind.Kind, func(ctx context.Context) (runtime.Object, error) {
				return c.dynamic.Resource(m.Resource).Namespace(namespace).List(ctx, options)
			})
		})
	})
	pages.PageBufferSize = 1
	err := pages.EachListItemWithAlloc(ctx, options, func(item runtime.Object) error {
		object, _ := item.(*unstructured.Unstructured)
		return visit(object)
	})
	if err != nil {
		return fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	return nil
}

// EachMetadata lists a kind's metadata page by page, in one namespace or, for "", in all.
func (c *Client) EachMetadata(ctx context.Context, kind schema.GroupKind, namespace, selector string, visit func(metav1.Object)) error {
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return Timed(ctx, kind.Kind, func(ctx context.Context) (runtime.Object, error) {
			return c.Metadata(kind, namespace).List(ctx, options)
		})
	})
	if err := pages.EachListItem(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err == nil {
			visit(object)
		}
		return err
	}); err != nil {
		return fmt.Errorf("list %s: %w", kind.Kind, err)
	}
	return nil
}

// source looks the kind up for each list and watch, and so follows it from version to version.
func (c *Client) source(kind schema.GroupKind, at func(schema.GroupVersionResource) mirror.Source) mirror.Source {
	return mirror.Source{
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return served(c, kind.WithVersion(""), func(m *meta.RESTMapping) (runtime.Object, error) { return at(m.Resource).List(ctx, options) })
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return served(c, kind.WithVersion(""), func(m *meta.RESTMapping) (watch.Interface, error) { return at(m.Resource).Watch(ctx, options) })
		},
	}
}

// Timed makes one request about a kind, once the Throttle has room for it. RequestTimeout starts then.
func Timed[T any](ctx context.Context, kind string, request func(context.Context) (T, error)) (result T, err error) {
	release, err := acquire(ctx, kind)
	if err != nil {
		return result, err
	}
	defer release()
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	return request(ctx)
}
