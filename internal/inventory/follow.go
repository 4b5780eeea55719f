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

// widely is the number of followers from which a change is background work.
const widely = 16

// followers says which namespaces' parts want to hear of any change of an
// object. A Ref with no name stands for all of its kind in its namespace.
type followers struct {
	of map[render.Ref]sets.Set[string]
	by map[string][]render.Ref
}

func newFollowers() followers {
	return followers{of: map[render.Ref]sets.Set[string]{}, by: map[string][]render.Ref{}}
}

// Follow tells the namespace of each change of an object that is
// watched. Call it before reading the object, so that no change is missed.
func (v *Inventory) Follow(namespace string, ref render.Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.followers.of[ref] == nil {
		v.followers.of[ref] = sets.New[string]()
	}
	if !v.followers.of[ref].Has(namespace) {
		v.followers.of[ref].Insert(namespace)
		v.followers.by[namespace] = append(v.followers.by[namespace], ref)
	}
}

// Unfollow undoes every Follow of a namespace.
func (v *Inventory) Unfollow(namespace string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, ref := range v.followers.by[namespace] {
		delete(v.followers.of[ref], namespace)
		if len(v.followers.of[ref]) == 0 {
			delete(v.followers.of, ref)
		}
	}
	delete(v.followers.by, namespace)
}

// notify fills in the event for each follower.
func (v *Inventory) notify(ref render.Ref, event core.Drifted, include func(follower string) bool) {
	v.mu.Lock()
	namespaces := slices.Collect(maps.Keys(v.followers.of[ref]))
	if ref.Name != "" {
		namespaces = slices.AppendSeq(namespaces, maps.Keys(v.followers.of[render.Ref{Kind: ref.Kind, Namespace: ref.Namespace}]))
	}
	v.mu.Unlock()
	if event.Drift = core.Touched; len(namespaces) >= widely {
		event.Drift = core.TouchedWidely
	}
	for _, namespace := range namespaces {
		if event.Key = v.key(namespace); include(namespace) {
			v.Tell(func() core.Event { return event })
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
			v.notify(render.Ref{Kind: scope.Kind, Namespace: key.Namespace, Name: key.Name}, core.Drifted{}, everyone)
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
