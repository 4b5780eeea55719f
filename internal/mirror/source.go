package mirror

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Client is any typed, dynamic or metadata client of client-go. L is its list type.
type Client[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// From returns the Source of a client's objects.
func From[L runtime.Object](client Client[L]) Source {
	return Source{
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			return client.List(ctx, options)
		},
		Watch: client.Watch,
	}
}

// FromList returns the Source of the objects that an empty list stands for, in one namespace or, for "", in all.
func FromList(c client.WithWatch, empty client.ObjectList, namespace string) Source {
	newList := func() client.ObjectList {
		list, _ := empty.DeepCopyObject().(client.ObjectList)
		return list
	}
	return Source{
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			list := newList()
			return list, c.List(ctx, list, &client.ListOptions{Namespace: namespace, Limit: options.Limit, Continue: options.Continue, Raw: &options})
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			return c.Watch(ctx, newList(), &client.ListOptions{Namespace: namespace, Raw: &options})
		},
	}
}

// Where narrows a Source by a label selector and a field selector. Either may be empty.
func (s Source) Where(labels, fields string) Source {
	return Source{
		List: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.LabelSelector, options.FieldSelector = labels, fields
			return s.List(ctx, options)
		},
		Watch: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.LabelSelector, options.FieldSelector = labels, fields
			return s.Watch(ctx, options)
		},
	}
}
