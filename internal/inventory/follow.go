package inventory

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
)

// followers says which namespaces' parts want to hear of any change of an
// object. A Ref with no name stands for all of its kind in its namespace.
type followers struct {
	of map[render.Ref]sets.Set[string]
	by map[string][]render.Ref
}

func newFollowers() followers {
	return followers{of: map[render.Ref]sets.Set[string]{}, by: map[string][]render.Ref{}}
}

func (f followers) add(namespace string, ref render.Ref) {
	if f.of[ref] == nil {
		f.of[ref] = sets.New[string]()
	}
	if !f.of[ref].Has(namespace) {
		f.of[ref].Insert(namespace)
		f.by[namespace] = append(f.by[namespace], ref)
	}
}

func (f followers) drop(namespace string) {
	for _, ref := range f.by[namespace] {
		if delete(f.of[ref], namespace); len(f.of[ref]) == 0 {
			delete(f.of, ref)
		}
	}
	delete(f.by, namespace)
}

func (f followers) all(ref render.Ref) []string {
	namespaces := slices.Collect(maps.Keys(f.of[ref]))
	if ref.Name != "" {
		namespaces = slices.AppendSeq(namespaces, maps.Keys(f.of[render.Ref{Kind: ref.Kind, Namespace: ref.Namespace}]))
	}
	return namespaces
}

// Follow tells the namespace of each change of an object that is
// watched. Call it before reading the object, so that no change is missed.
func (v *Inventory) Follow(namespace string, ref render.Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.followers.add(namespace, ref)
}

// Unfollow undoes every Follow of a namespace, and forgets what it has read.
func (v *Inventory) Unfollow(namespace string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.followers.drop(namespace)
	v.readers.drop(namespace)
}

func (v *Inventory) notify(ref render.Ref, include func(follower string) bool) {
	v.mu.Lock()
	namespaces := v.followers.all(ref)
	v.mu.Unlock()
	drift := core.Touched
	if len(namespaces) >= core.Widely {
		drift = core.TouchedWidely
	}
	for _, namespace := range namespaces {
		if include(namespace) {
			v.tellDrift(namespace, drift)
		}
	}
}

func everyone(string) bool { return true }

// FollowTarget is Follow for someone else's object. Its watch keeps nothing.
func (v *Inventory) FollowTarget(ctx context.Context, namespace string, ref render.Ref) error {
	_, err := v.watchOthers(ctx, v.targets, namespace, ref, kube.PatchVerbs, mirror.Config[struct{}]{
		Source: v.Client.Metadata(ref.Kind, v.scope(ref.Kind, namespace).Namespace),
		Trim:   func(metav1.Object) *struct{} { return nil },
	})
	return err
}

// watchOthers follows an object through a watch of all of its kind.
func (v *Inventory) watchOthers(ctx context.Context, set *mirror.Set[render.Ref, struct{}], namespace string, ref render.Ref,
	verbs []string, cfg mirror.Config[struct{}],
) (*mirror.Mirror[struct{}], error) {
	scope := v.scope(ref.Kind, namespace)
	defer v.Follow(namespace, ref)
	return synced(ctx, v, set, scope, scope, verbs, func() (mirror.Config[struct{}], error) {
		cfg.Seen = func(key mirror.Key) {
			v.notify(render.Ref{Kind: scope.Kind, Namespace: key.Namespace, Name: key.Name}, everyone)
		}
		cfg.Health = func(err error) {
			if v.tellHealth(scope.Namespace, err); err == nil {
				v.relisted(scope)
			}
		}
		return cfg, v.Client.CheckScope(ref.Kind, scope.Namespace)
	})
}

// relisted tells all who follow a watch that keeps nothing, since it cannot tell what it missed.
func (v *Inventory) relisted(scope render.Ref) {
	var namespaces []string
	v.mu.Lock()
	for ref, following := range v.followers.of {
		if ref.Kind == scope.Kind && (scope.Namespace == "" || ref.Namespace == scope.Namespace) {
			namespaces = slices.AppendSeq(namespaces, maps.Keys(following))
		}
	}
	v.mu.Unlock()
	for _, namespace := range namespaces {
		v.tellDrift(namespace, core.TouchedWidely)
	}
}
