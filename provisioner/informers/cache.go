package informers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/nsonboard/nsonboard/internal/mirror"
)

// ErrNotWatched is wrapped by the error of Get and List for a namespace whose
// Add has not succeeded, so that an incomplete cache never passes for an empty one.
var ErrNotWatched = errors.New("the namespace is not watched")

// Get returns a cached object, which the caller must not change. If there is
// none, the error is one for which apierrors.IsNotFound holds.
func (i *Informer[T]) Get(namespace, name string) (object T, err error) {
	cache, err := i.cacheOf(namespace)
	if err != nil {
		return object, err
	}
	found := cache.Get(mirror.Key{Namespace: namespace, Name: name})
	if found == nil {
		resource, _ := meta.UnsafeGuessKindToResource(i.kind) // it only words the error
		return object, apierrors.NewNotFound(resource.GroupResource(), name)
	}
	return *found, nil
}

// List returns, in order of name, a namespace's cached objects that match the
// selector, or all for nil. The caller must not change them.
func (i *Informer[T]) List(namespace string, selector labels.Selector) ([]T, error) {
	cache, err := i.cacheOf(namespace)
	if err != nil {
		return nil, err
	}
	var objects []T
	for _, object := range cache.All() {
		if selector == nil || selector.Matches(labels.Set((*object).GetLabels())) {
			objects = append(objects, *object)
		}
	}
	slices.SortFunc(objects, func(a, b T) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return objects, nil
}

func (i *Informer[T]) cacheOf(namespace string) (*mirror.Mirror[T], error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	w := i.watches[namespace]
	if w == nil || !w.synced || w.stopping {
		return nil, fmt.Errorf("%s in %s: %w", i.kind.Kind, namespace, ErrNotWatched)
	}
	return w.cache, nil
}

// listOf returns an object's kind, and an empty list for it.
func listOf(c client.Client, example client.Object) (kind schema.GroupVersionKind, list client.ObjectList, err error) {
	if kind, err = apiutil.GVKForObject(example, c.Scheme()); err != nil {
		return kind, nil, err
	}
	listKind := kind.GroupVersion().WithKind(kind.Kind + "List")
	switch example.(type) {
	case *unstructured.Unstructured:
		list = &unstructured.UnstructuredList{}
	case *metav1.PartialObjectMetadata:
		list = &metav1.PartialObjectMetadataList{}
	default:
		object, err := c.Scheme().New(listKind)
		if err != nil {
			return kind, nil, err
		}
		var isList bool
		if list, isList = object.(client.ObjectList); !isList {
			return kind, nil, fmt.Errorf("%s is no list", listKind.Kind)
		}
	}
	list.GetObjectKind().SetGroupVersionKind(listKind)
	return kind, list, nil
}

func (i *Informer[T]) newCache(namespace string) *mirror.Mirror[T] {
	source := mirror.FromList(i.client, i.empty, namespace).Where(i.options.LabelSelector, i.options.FieldSelector)
	return mirror.New(mirror.Config[T]{
		Source: mirror.Source{Watch: source.Watch, List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			// The client would ignore the namespace, and list them all.
			if namespaced, err := apiutil.IsGVKNamespaced(i.kind, i.client.RESTMapper()); err != nil || !namespaced {
				return nil, cmp.Or(err, errors.New("the kind is cluster-scoped"))
			}
			return source.List(ctx, options)
		}},
		Trim: i.trim, Changed: i.changed,
		Health: func(err error) {
			// Before that, the error is Add's to return.
			if _, notWatched := i.cacheOf(namespace); err != nil && notWatched == nil {
				i.options.Logger.Warn("Cannot watch "+i.kind.Kind+"; trying again", zap.String("namespace", namespace), zap.Error(err))
			}
		},
	})
}

func (i *Informer[T]) trim(stored metav1.Object) *T {
	object, ok := stored.(T)
	if !ok {
		return nil
	}
	object.SetManagedFields(nil)
	i.callHandler(i.options.Transform, object)
	return &object
}

func (i *Informer[T]) changed(change mirror.Change[T]) {
	before, after := change.Old, change.New
	if before != nil && after != nil && (*before).GetUID() == (*after).GetUID() {
		if i.options.OnUpdate != nil {
			i.callHandler(func(object T) { i.options.OnUpdate(*before, object) }, *after)
		}
		return
	}
	if before != nil {
		i.callHandler(i.options.OnDelete, *before)
	}
	if after != nil {
		i.callHandler(i.options.OnAdd, *after)
	}
}

// callHandler calls a function of the options, if it is set. One tenant's object must not end the process.
func (i *Informer[T]) callHandler(handler func(T), object T) {
	if handler == nil {
		return
	}
	defer func() {
		if value := recover(); value != nil {
			i.options.Logger.Error("An informer's handler panicked", zap.String("kind", i.kind.Kind),
				zap.String("namespace", object.GetNamespace()), zap.String("name", object.GetName()), zap.Any("panic", value), zap.Stack("stack"))
		}
	}()
	handler(object)
}
