package inventory

import (
	"context"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// lookedUp names an object in one version of its API, and says whether it is read as a tenant's own.
type lookedUp struct {
	render.Ref
	version string
	own     bool
}

// reading is a looked-up object at one resourceVersion, or why that can't be used.
type reading struct {
	version string
	object  map[string]any
	err     error
	// fetched is when the request for it was made. It is zero for one from the watch.
	fetched time.Time
}

// seen is what is known of each object that a lookup may name. Sum is over the fields that are read.
type seen struct {
	version string
	sum     uint64
}

// lookupWatch has a tenant if it covers only that namespace's own object.
type lookupWatch struct {
	scope           render.Ref
	version, tenant string
}

// WatchLookup returns the synced mirror of the objects that a lookup may name for a namespace.
// So one watch serves all namespaces, and holds nothing of an object that none reads.
func (v *Inventory) WatchLookup(ctx context.Context, l render.Lookup, namespace string) (*mirror.Mirror[seen], error) {
	v.addFields(l)
	key, scope := lookupWatch{l.Scope, l.Version, ""}, l.Scope
	if l.Own && v.PerNamespace {
		key.tenant, scope.Namespace = namespace, namespace
	}
	return synced(ctx, v, v.versions, key, scope, kube.ReadVerbs, func() (mirror.Config[seen], error) {
		return mirror.Config[seen]{
			Source: v.Client.Objects(scope.Kind, scope.Namespace).Where("", byName(scope.Name)), PageSize: kube.PageSize(scope.Kind),
			Trim: func(stored metav1.Object) *seen {
				object, _ := stored.(*unstructured.Unstructured)
				read := v.keep(l, object, time.Time{}) // first, so that whoever adds a field after the sum reads this very object
				return &seen{read.version, v.sumFields(l, object, read.err)}
			},
			Changed: func(change mirror.Change[seen]) {
				if !change.Own && !change.First && (change.Old == nil || change.New == nil || change.Old.sum != change.New.sum) {
					v.tellReaders(render.Ref{Kind: scope.Kind, Namespace: change.Key.Namespace, Name: change.Key.Name}, core.Change{Trigger: queue.TriggerLookup, Own: l.Own})
				}
			},
			Health: func(err error) { v.tellHealth(key.tenant, err) },
		}, v.checkLookup(l)
	})
}

func (v *Inventory) checkLookup(l render.Lookup) error {
	namespaced, err := v.Client.Namespaced(l.Scope.Kind.WithVersion(l.Version))
	if err != nil {
		return err
	}
	return l.CheckScope(namespaced)
}

// keep holds on to an object if some namespace reads it, so that its edits cost no request.
func (v *Inventory) keep(l render.Lookup, object *unstructured.Unstructured, fetched time.Time) reading {
	kind := object.GroupVersionKind()
	ref := render.Ref{Kind: l.Scope.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	read := reading{version: object.GetResourceVersion(), object: render.AsLookedUp(object), fetched: fetched}
	if read.err = l.CheckSize(ref, read.object); read.err != nil {
		read.object = nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.readers.of[ref] != nil {
		v.lookedUp[lookedUp{ref, kind.Version, l.Own}] = read
	}
	return read
}

func (v *Inventory) kept(l render.Lookup, ref render.Ref) reading {
	v.mu.Lock()
	defer v.mu.Unlock()
	return v.lookedUp[lookedUp{ref, l.Version, l.Own}]
}

// lookUp returns an object, or nil if there is none.
func (v *Inventory) lookUp(ctx context.Context, namespace string, l render.Lookup, ref render.Ref) (map[string]any, error) {
	versions, err := v.WatchLookup(ctx, l, namespace)
	if err != nil || ref.Name == "" {
		return nil, err
	}
	if object, simulated := kube.DryRunOf(ctx).Object(ref); object != nil {
		return render.AsLookedUp(object), nil
	} else if simulated {
		return nil, nil
	}
	watched := versions.Get(mirror.Key{Namespace: ref.Namespace, Name: ref.Name})
	if watched == nil {
		return nil, nil
	}
	read := v.kept(l, ref)
	// A read can be ahead of the watch.
	if order, err := resourceversion.CompareResourceVersion(read.version, watched.version); read.version == watched.version || (err == nil && order > 0) {
		return read.object, read.err
	}
	return v.fetch(ctx, l, ref)
}

// fetch is lookUp by a request.
func (v *Inventory) fetch(ctx context.Context, l render.Lookup, ref render.Ref) (map[string]any, error) {
	began := time.Now()
	object, err := v.Client.Handle(ref, l.Version, kube.ReadVerbs).Get(ctx)
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read %s: %w", ref, err)
	}
	read := v.keep(l, object, began)
	return read.object, read.err
}
