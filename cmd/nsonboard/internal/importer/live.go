package importer

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
)

const parallelLists = 8

// firstKinds are those that other objects need, or that bound them. Resources are applied in order.
var firstKinds = []string{"ResourceQuota", "LimitRange", "NetworkPolicy", "ServiceAccount", "Secret", "ConfigMap", "PersistentVolumeClaim", "Role", "RoleBinding"}

// FromNamespace imports what a live namespace holds. It only reads.
func FromNamespace(ctx context.Context, c *cluster.Cluster, namespace, name string) (*Result, error) {
	// A tenant may not be allowed to read the Namespace, which is asked for only to catch a slip.
	if _, err := c.Kube.CoreV1().Namespaces().Get(ctx, namespace, metav1.GetOptions{}); err != nil && !apierrors.IsForbidden(err) {
		return nil, fmt.Errorf("read the namespace: %w", err)
	}
	m := &plainImport{Result: &Result{}, namespace: namespace, draft: &draft{
		name: name, comments: []string{"From the objects in the namespace " + namespace + ", without its own labels and annotations."},
	}}
	kinds, err := declarableKinds(c)
	if discovery.IsGroupDiscoveryFailedError(err) {
		m.refuse(fmt.Errorf("not imported: %w", err))
	} else if err != nil {
		return nil, fmt.Errorf("find the cluster's kinds: %w", err)
	}
	lists, forbidden := make([]unstructured.UnstructuredList, len(kinds)), make([]string, len(kinds))
	var reading errgroup.Group
	reading.SetLimit(parallelLists)
	for i, kind := range kinds {
		reading.Go(func() error {
			lists[i].SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
			if err := c.List(ctx, &lists[i], client.InNamespace(namespace)); apierrors.IsForbidden(err) {
				forbidden[i] = kind.Kind
			} else if err != nil {
				return fmt.Errorf("list %s: %w", kind.GroupKind(), err)
			}
			return nil
		})
	}
	if err := reading.Wait(); err != nil {
		return nil, err
	}
	if forbidden = slices.DeleteFunc(forbidden, func(kind string) bool { return kind == "" }); len(forbidden) > 0 {
		m.refuse(fmt.Errorf("not imported, for lack of the right to list them: %s", screen.Names(forbidden, true)))
	}
	var objects []manifests.Object
	for _, list := range lists {
		for i := range list.Items {
			object := manifests.Object{Unstructured: &list.Items[i]}
			object.Origin = object.Origin.Titled(title(object))
			objects = append(objects, object)
		}
	}
	return m.Result, m.addAll(objects)
}

// declarableKinds also returns what it has found if some API groups do not answer.
func declarableKinds(c *cluster.Cluster) (kinds []schema.GroupVersionKind, err error) {
	lists, err := c.Kube.Discovery().ServerPreferredNamespacedResources()
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "create", "patch"}}, lists) {
		for _, found := range list.APIResources {
			kind := schema.FromAPIVersionAndKind(list.GroupVersion, found.Kind)
			if !slices.Contains(historyKinds, kind.GroupKind().String()) {
				kinds = append(kinds, kind)
			}
		}
	}
	slices.SortFunc(kinds, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(rank(firstKinds, a.Kind)-rank(firstKinds, b.Kind), cmp.Compare(a.GroupKind().String(), b.GroupKind().String()))
	})
	return kinds, err
}
