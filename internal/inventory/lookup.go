package inventory

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
)

// lookedUp names an object in one version of its API.
type lookedUp struct {
	render.Ref
	version string
}

// WatchLookup returns the synced resourceVersions of the objects that a lookup may name.
// So one watch serves all namespaces, and holds nothing of an object that none reads.
func (v *Inventory) WatchLookup(ctx context.Context, l render.Lookup) (*mirror.Mirror[string], error) {
	return synced(ctx, v, v.versions, l.Scope, l.Scope, kube.ReadVerbs, func() (mirror.Config[string], error) {
		namespaced, err := v.Client.Namespaced(l.Scope.Kind.WithVersion(l.Version))
		if err == nil {
			err = l.CheckScope(namespaced)
		}
		return mirror.Config[string]{
			Source: v.Client.Metadata(l.Scope.Kind, l.Scope.Namespace).Where("", byName(l.Scope.Name)),
			Trim:   func(stored metav1.Object) *string { return new(stored.GetResourceVersion()) },
			Changed: func(change mirror.Change[string]) {
				if !change.Own && (change.Old == nil || change.New == nil || *change.Old != *change.New) {
					v.notify(render.Ref{Kind: l.Scope.Kind, Namespace: l.Scope.Namespace, Name: change.Key.Name}, core.Drifted{LookedUp: true}, everyone)
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, err
	})
}

// lookUp returns an object, or nil if there is none, and has the namespace follow it.
func (v *Inventory) lookUp(ctx context.Context, namespace string, l render.Lookup, ref render.Ref) (map[string]any, error) {
	versions, err := v.WatchLookup(ctx, l)
	if err != nil || ref.Name == "" {
		return nil, err
	}
	v.Follow(namespace, ref)
	if object, simulated := kube.DryRunOf(ctx).Object(ref); object != nil {
		return object.Object, nil
	} else if simulated {
		return nil, nil
	}
	version := versions.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name})
	if version == nil {
		return nil, nil
	}
	v.mu.Lock()
	object := v.lookedUp[lookedUp{ref, l.Version}]
	v.mu.Unlock()
	if object != nil && object.GetResourceVersion() == *version {
		return object.Object, nil
	}
	if object, err = v.Client.Handle(ref, l.Version, kube.ReadVerbs).Get(ctx); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.lookedUp[lookedUp{ref, l.Version}] = object
	return render.AsLookedUp(object), nil
}
