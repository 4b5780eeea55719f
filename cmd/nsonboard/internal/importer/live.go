package importer

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/selection"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/tools/pager"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/cluster"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
)

const parallelLists = 8

// firstKinds are those that other objects need, or that bound them. Resources are applied in order.
var firstKinds = []string{"ResourceQuota", "LimitRange", "NetworkPolicy", "ServiceAccount", "Secret", "ConfigMap", "PersistentVolumeClaim", "Role", "RoleBinding"}

// FromNamespaces imports what some live namespaces hold. Several are an estate. It only reads.
func FromNamespaces(ctx context.Context, c *cluster.Cluster, names []string, name string) (*Result, error) {
	r := &Result{}
	kinds, err := r.kinds(c)
	if err != nil {
		return nil, err
	}
	var namespaces []*corev1.Namespace
	var objects []manifests.Object
	for _, one := range sets.List(sets.New(names...)) {
		// A tenant may not be allowed to read the Namespace, and then has to do without its labels.
		ns, err := c.Kube.CoreV1().Namespaces().Get(ctx, one, metav1.GetOptions{})
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("read the namespace: %w", err)
		}
		found, err := r.list(ctx, c, kinds, one, sets.New(one))
		if err != nil {
			return nil, err
		}
		ns.Name = one
		namespaces, objects = append(namespaces, ns), append(objects, found...)
	}
	if len(namespaces) > 1 {
		return r, r.addEstate(name, namespaces, objects, nil)
	}
	m := &plainImport{Result: r, namespace: names[0], draft: &draft{
		name: cmp.Or(name, names[0]), comments: []string{"From the objects in the namespace " + names[0] + ", without its own labels and annotations."},
	}}
	return r, m.addAll(objects)
}

// FromSelector imports the live namespaces that have some labels as an estate, whose Components select the same.
func FromSelector(ctx context.Context, c *cluster.Cluster, selector labels.Selector, name string) (*Result, error) {
	namespaces, err := c.Namespaces(ctx, selector.String())
	if err != nil {
		return nil, err
	}
	optIn, err := c.Selector(ctx)
	if err != nil {
		return nil, err
	}
	r, names := &Result{}, sets.New[string]()
	namespaces = slices.DeleteFunc(namespaces, func(ns *corev1.Namespace) bool { return optIn.Reserved(ns.Name) || ns.DeletionTimestamp != nil })
	for _, ns := range namespaces {
		names.Insert(ns.Name)
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("--from-namespaces %s matches no namespace that can be onboarded", selector)
	}
	scope, err := asLabelSelector(selector)
	if err != nil {
		return nil, err
	}
	kinds, err := r.kinds(c)
	if err != nil {
		return nil, err
	}
	objects, err := r.list(ctx, c, kinds, metav1.NamespaceAll, names)
	if err != nil {
		return nil, err
	}
	return r, r.addEstate(name, namespaces, objects, scope)
}

func asLabelSelector(selector labels.Selector) (converted *metav1.LabelSelector, err error) {
	requirements, _ := selector.Requirements()
	for _, one := range requirements {
		operator, known := map[selection.Operator]metav1.LabelSelectorOperator{
			selection.Equals: metav1.LabelSelectorOpIn, selection.DoubleEquals: metav1.LabelSelectorOpIn, selection.In: metav1.LabelSelectorOpIn,
			selection.NotEquals: metav1.LabelSelectorOpNotIn, selection.NotIn: metav1.LabelSelectorOpNotIn,
			selection.Exists: metav1.LabelSelectorOpExists, selection.DoesNotExist: metav1.LabelSelectorOpDoesNotExist,
		}[one.Operator()]
		if !known || !nsmeta.IsInput(one.Key()) {
			return nil, fmt.Errorf("--from-namespaces: a Component can't select by %s", one.String())
		}
		converted = require(converted, metav1.LabelSelectorRequirement{Key: one.Key(), Operator: operator, Values: one.ValuesUnsorted()})
	}
	return converted, nil
}

// list returns the objects of some kinds that are in the wanted namespaces, which are within one or all.
func (r *Result) list(ctx context.Context, c *cluster.Cluster, kinds []schema.GroupVersionKind,
	within string, wanted sets.Set[string],
) ([]manifests.Object, error) {
	lists, forbidden := make([][]manifests.Object, len(kinds)), make([]string, len(kinds))
	var reading errgroup.Group
	reading.SetLimit(parallelLists)
	for i, kind := range kinds {
		reading.Go(func() error {
			pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
				page := &unstructured.UnstructuredList{}
				page.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
				return page, c.List(ctx, page, client.InNamespace(within), client.Limit(options.Limit), client.Continue(options.Continue))
			})
			err := pages.EachListItemWithAlloc(ctx, metav1.ListOptions{}, func(item runtime.Object) error {
				if content, ok := item.(*unstructured.Unstructured); ok && wanted.Has(content.GetNamespace()) {
					if whyLeftOut(content) != "" { // an estate's pods would fill the memory
						maps.DeleteFunc(content.Object, func(field string, _ any) bool { return field == "spec" || field == "status" || field == "data" })
					}
					object := manifests.Object{Unstructured: content}
					object.Origin = object.Origin.Titled(title(object))
					lists[i] = append(lists[i], object)
				}
				return nil
			})
			if apierrors.IsForbidden(err) {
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
		r.refuse(fmt.Errorf("not imported from %s, for lack of the right to list them: %s", cmp.Or(within, "any namespace"), screen.Names(forbidden, true)))
		r.unread = append(r.unread, forbidden...)
	}
	return slices.Concat(lists...), nil
}

// kinds returns those that a person can declare. An API group that does not answer is refused.
func (r *Result) kinds(c *cluster.Cluster) (kinds []schema.GroupVersionKind, err error) {
	lists, err := c.Kube.Discovery().ServerPreferredNamespacedResources()
	if discovery.IsGroupDiscoveryFailedError(err) {
		r.refuse(fmt.Errorf("not imported: %w", err))
	} else if err != nil {
		return nil, fmt.Errorf("find the cluster's kinds: %w", err)
	}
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
	return kinds, nil
}
