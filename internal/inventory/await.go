package inventory

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
)

// awaited is an object that a namespace waits for.
type awaited struct {
	namespace string
	last      *unstructured.Unstructured
}

// Await follows an object that is not ours, and returns it as the watch last showed it, if it has since the first call.
// That outlasts the object, since a Job can be cleaned up the moment that it is done.
func (v *Inventory) Await(ctx context.Context, namespace string, ref render.Ref) (last *unstructured.Unstructured, exists bool, err error) {
	v.mu.Lock()
	v.awaited[ref] = awaited{namespace, v.awaited[ref].last}
	v.mu.Unlock()
	m, err := v.watchOthers(ctx, v.awaiting, namespace, ref, kube.OwnVerbs, mirror.Config[struct{}]{
		Source: v.Client.Objects(ref.Kind, v.scope(ref.Kind, namespace).Namespace), PageSize: kube.PageSize(ref.Kind),
		Trim: func(stored metav1.Object) *struct{} {
			seen := render.Ref{Kind: ref.Kind, Namespace: stored.GetNamespace(), Name: stored.GetName()}
			v.mu.Lock()
			defer v.mu.Unlock()
			a, wanted := v.awaited[seen]
			if !wanted {
				return nil
			}
			a.last, _ = stored.(*unstructured.Unstructured)
			v.awaited[seen] = a
			return &struct{}{}
		},
	})
	if err != nil {
		return nil, false, err
	}
	exists = m.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name}) != nil
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.awaited[ref].last, exists, nil
}

// EndWait undoes Await.
func (v *Inventory) EndWait(ref render.Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.awaited, ref)
}
