package inventory

import (
	"context"
	"fmt"
	"maps"
	"reflect"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/core"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
)

// widely is the number of followers from which a change is background work.
const widely = 16

// followers says which namespaces' parts want to hear of any change of an
// object. A Ref with no name stands for all of its kind in its namespace.
type followers struct {
	of map[render.Ref]map[string]struct{}
	by map[string][]render.Ref
}

func newFollowers() followers {
	return followers{of: map[render.Ref]map[string]struct{}{}, by: map[string][]render.Ref{}}
}

// Follow tells the namespace of each change of an object that is
// watched. Call it before reading the object, so that no change is missed.
func (v *Inventory) Follow(namespace string, ref render.Ref) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.followers.of[ref] == nil {
		v.followers.of[ref] = map[string]struct{}{}
	}
	if _, following := v.followers.of[ref][namespace]; !following {
		v.followers.of[ref][namespace] = struct{}{}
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

func (v *Inventory) notify(ref render.Ref, include func(follower string) bool) {
	v.mu.Lock()
	namespaces := slices.Collect(maps.Keys(v.followers.of[ref]))
	namespaces = slices.AppendSeq(namespaces, maps.Keys(v.followers.of[render.Ref{Kind: ref.Kind, Namespace: ref.Namespace}]))
	v.mu.Unlock()
	drift := core.Touched
	if len(namespaces) >= widely {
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
	scope := v.scope(ref.Kind, namespace)
	_, err := synced(ctx, v, v.targets, scope, kube.PatchVerbs, func() (mirror.Config[struct{}], error) {
		source, err := v.Client.Metadata(ref.Kind, scope.Namespace)
		return mirror.Config[struct{}]{
			Source: source,
			Trim:   func(metav1.Object) *struct{} { return nil },
			Seen: func(key mirror.Key) {
				v.notify(render.Ref{Kind: scope.Kind, Namespace: key.Namespace, Name: key.Name}, everyone)
			},
			Health: func(err error) {
				v.tellHealth(scope.Namespace, err)
				if err == nil {
					v.relisted(scope)
				}
			},
		}, err
	})
	v.Follow(namespace, ref)
	return err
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

// Source holds the fields of a Secret or ConfigMap that a copy takes: type, data and binaryData.
type Source map[string]any

// Source returns the source of a copy. Callers must not change it.
func (v *Inventory) Source(ctx context.Context, ref render.Ref) (Source, error) {
	m, err := synced(ctx, v, v.sources, ref, kube.ReadVerbs, func() (mirror.Config[Source], error) {
		return mirror.Config[Source]{
			// By name, so that a rule with resourceNames is enough.
			Source: v.Client.Objects(ref.Kind, ref.Namespace).Where("", fields.OneTermEqualSelector("metadata.name", ref.Name).String()),
			Trim:   trimSource,
			Changed: func(change mirror.Change[Source]) {
				if !change.Own && !reflect.DeepEqual(change.Old, change.New) {
					v.notify(ref, everyone)
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, nil
	})
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", ref, err)
	}
	source := m.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name})
	if object, simulated := kube.DryRunOf(ctx).Object(ref); object != nil {
		source = trimSource(object)
	} else if simulated {
		source = nil
	}
	if source == nil {
		return nil, cause.New(v1alpha1.ReasonSourceMissing, fmt.Errorf("source %s does not exist", ref))
	}
	return *source, nil
}

func trimSource(stored metav1.Object) *Source {
	source := Source{}
	if object, ok := stored.(*unstructured.Unstructured); ok {
		for _, name := range []string{"type", "data", "binaryData"} {
			if value, present := object.Object[name]; present {
				source[name] = value
			}
		}
	}
	return &source
}
