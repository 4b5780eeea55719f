// Package cluster is how the commands reach a cluster, and find nsonboard in it.
package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with that auth-provider
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// requestTimeout is the default of --request-timeout, since an API server may answer nothing at all. It is above admission's own limit.
const requestTimeout = 40 * time.Second

// ErrNoCRD means that nsonboard is not installed.
var ErrNoCRD = errors.New("the cluster has no Component CRD: install the Helm chart, or run `nsonboard serve --install`")

// Cluster is a connection with the user's own rights.
type Cluster struct {
	client.Client
	Kube kubernetes.Interface
	// Config sets no timeout, so that it serves for watches.
	Config *rest.Config
}

// NewClient returns a client that knows Kubernetes' own kinds and Component.
func NewClient(config *rest.Config) (client.Client, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, fmt.Errorf("register the API types: %w", err)
	}
	c, err := client.New(config, client.Options{Scheme: scheme})
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return c, nil
}

// Connect makes the clients, and no request.
func Connect(kubeconfig clientcmd.ClientConfig, userAgent string) (*Cluster, error) {
	config, err := kubeconfig.ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("read the kubeconfig (see --kubeconfig): %w", err)
	}
	// Each command bounds what it has in flight.
	config.QPS, config.UserAgent, config.WarningHandlerWithContext = -1, userAgent, warnings{}
	c, timed := &Cluster{Config: config}, rest.CopyConfig(config)
	timed.Timeout, config.Timeout = cmp.Or(config.Timeout, requestTimeout), 0
	if c.Client, err = NewClient(timed); err != nil {
		return nil, err
	}
	if c.Kube, err = kubernetes.NewForConfig(timed); err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	return c, nil
}

// Components lists the Components by name.
func (c *Cluster) Components(ctx context.Context) ([]v1alpha1.Component, error) {
	var list v1alpha1.ComponentList
	if err := c.List(ctx, &list); meta.IsNoMatchError(err) {
		return nil, ErrNoCRD
	} else if err != nil {
		return nil, fmt.Errorf("list Components: %w", err)
	}
	return list.Items, nil
}

// Namespaces lists the namespaces that match a label selector, by name.
func (c *Cluster) Namespaces(ctx context.Context, selector string) ([]*corev1.Namespace, error) {
	var all []*corev1.Namespace
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return c.Kube.CoreV1().Namespaces().List(ctx, options)
	})
	err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{LabelSelector: selector}, func(item runtime.Object) error {
		if ns, ok := item.(*corev1.Namespace); ok {
			ns.ManagedFields = nil
			all = append(all, ns)
		}
		return nil
	})
	if err != nil {
		return nil, fmt.Errorf("list namespaces: %w", err)
	}
	slices.SortFunc(all, func(a, b *corev1.Namespace) int { return cmp.Compare(a.Name, b.Name) })
	return all, nil
}

// Annotate sets one annotation, and fills the object with the answer.
func (c *Cluster) Annotate(ctx context.Context, object client.Object, key, value string) error {
	patch, err := json.Marshal(map[string]any{"metadata": map[string]any{"annotations": map[string]string{key: value}}})
	if err == nil {
		err = c.Patch(ctx, object, client.RawPatch(types.MergePatchType, patch))
	}
	if meta.IsNoMatchError(err) {
		return ErrNoCRD
	}
	if err != nil {
		return fmt.Errorf("annotate %s: %w", object.GetName(), err)
	}
	return nil
}

// warnings hands the API server's warnings to whoever has asked for them.
type warnings struct{}

func (warnings) HandleWarningHeaderWithContext(ctx context.Context, _ int, _, text string) {
	if into, ok := ctx.Value(warnings{}).(*[]string); ok {
		*into = append(*into, text)
	}
}

// WithWarnings returns a context whose requests, made one at a time, add their warnings to a list.
func WithWarnings(ctx context.Context, into *[]string) context.Context {
	return context.WithValue(ctx, warnings{}, into)
}
