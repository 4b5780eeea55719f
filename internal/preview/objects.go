package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Objects lists what a Component has for a namespace, and what it lacks. It reads
// metadata alone. With an error, it still returns the kinds that it could read.
func Objects(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, c *v1alpha1.Component, ns *corev1.Namespace) ([]change.Object, error) {
	client, err := kube.New(config, mapper)
	if err != nil {
		return nil, err
	}
	states, scopes := map[render.Ref]change.State{}, map[render.Ref]bool{}
	for _, kind := range inventory.RecordedKinds(c) {
		// A kind that is gone from the cluster took its objects along.
		if namespaced, err := client.Namespaced(kind.WithVersion("")); namespaced {
			scopes[render.Ref{Kind: kind, Namespace: ns.Name}] = true
		} else if !meta.IsNoMatchError(err) {
			scopes[render.Ref{Kind: kind}] = true
		}
	}
	for _, o := range wanted(ctx, client, c, ns) {
		switch {
		case o.Spec.Mode == v1alpha1.ModePatch:
			states[o.Ref] = change.PatchTarget
		case o.Spec.Mode == v1alpha1.ModeInitial:
			states[o.Ref] = change.Initial
		case o.Ref.Name != "": // a selector's copies show as they are found
			states[o.Ref], scopes[render.Ref{Kind: o.Ref.Kind, Namespace: o.Ref.Namespace}] = change.Missing, true
		}
	}

	var errs []error
	for _, scope := range slices.SortedFunc(maps.Keys(scopes), compareRefs) {
		err := eachOwned(ctx, client, scope, c.Name, func(ref render.Ref, stored ownership.Object) {
			if stored.For == ns.Name || states[ref] == change.Missing {
				states[ref] = change.Present
			}
		})
		if err != nil {
			errs = append(errs, fmt.Errorf("list %s: %w", scope.Kind.Kind, err))
			maps.DeleteFunc(states, func(ref render.Ref, _ change.State) bool {
				return ref.Kind == scope.Kind && ref.Namespace == scope.Namespace
			})
		}
	}
	var objects []change.Object
	for _, ref := range slices.SortedFunc(maps.Keys(states), compareRefs) {
		if states[ref] == change.Missing {
			states[ref], err = unlisted(ctx, client, ref, c.Name)
			errs = append(errs, err)
		}
		objects = append(objects, change.Object{Ref: ref, State: states[ref]})
	}
	return objects, errors.Join(errs...)
}

// unlisted tells the state of an object that no list by the Component's label has shown.
func unlisted(ctx context.Context, client *kube.Client, ref render.Ref, component string) (change.State, error) {
	stored, err := client.Handle(ref, "", kube.ReadVerbs).GetMetadata(ctx)
	if err != nil {
		return change.Missing, runtimeclient.IgnoreNotFound(fmt.Errorf("get %s: %w", ref, err))
	}
	if marks := ownership.Read(ref.Kind, stored); marks.Component == component || marks.Tampered {
		return change.Present, nil
	}
	return change.Taken, nil
}

func compareRefs(a, b render.Ref) int { return cmp.Compare(a.String(), b.String()) }

// wanted renders the part, if it is on the latest revision and that can be rendered here. Otherwise its status says why.
func wanted(ctx context.Context, client *kube.Client, c *v1alpha1.Component, ns *corev1.Namespace) []render.Object {
	revision, errs := render.Compile(&c.Spec)
	if part := nsmeta.PartOf(ns, c.Name); len(errs) > 0 || ns.DeletionTimestamp != nil || part.Leaving() || part.Hash.Revision != revision.ID {
		return nil
	}
	found, err := revision.LookUp(nsmeta.InputsOf(ns), func(l render.Lookup, ref render.Ref) (map[string]any, error) {
		object, err := client.Handle(ref, l.Version, kube.ReadVerbs).Get(ctx)
		if err != nil {
			return nil, runtimeclient.IgnoreNotFound(err)
		}
		return object.Object, nil
	})
	if err != nil {
		return nil
	}
	objects, err := revision.Render(render.Input{Namespace: nsmeta.InputsOf(ns), Lookups: found, Namespaced: client.Namespaced})
	if err != nil {
		return nil
	}
	return objects
}

func eachOwned(ctx context.Context, client *kube.Client, scope render.Ref, component string, found func(render.Ref, ownership.Object)) error {
	source, err := client.Metadata(scope.Kind, scope.Namespace)
	if err != nil {
		return err
	}
	list, err := kube.Timed(ctx, scope.Kind.Kind, func(ctx context.Context) (runtime.Object, error) {
		return source.List(ctx, metav1.ListOptions{LabelSelector: v1alpha1.LabelComponent + "=" + component})
	})
	if err != nil {
		return err
	}
	return meta.EachListItem(list, func(item runtime.Object) error {
		object, err := meta.Accessor(item)
		if err != nil {
			return err
		}
		if stored := ownership.Read(scope.Kind, object); stored.Component == component {
			found(render.Ref{Kind: scope.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}, stored)
		}
		return nil
	})
}

// Rights lists what it takes to watch and write a revision's objects. With
// watchScope: Namespace, they are those for the one namespace given.
func Rights(c *render.Component, namespace string) []change.Right {
	if c.Spec.WatchScope != v1alpha1.WatchNamespace {
		namespace = ""
	}
	var rights []change.Right
	for _, kind := range c.Revision.Kinds() {
		rights = append(rights, change.Right{Ref: render.Ref{Kind: kind, Namespace: namespace}, Verbs: kube.OwnVerbs})
	}
	for _, kind := range c.Revision.Targets() {
		rights = append(rights, change.Right{Ref: render.Ref{Kind: kind, Namespace: namespace}, Verbs: kube.PatchVerbs})
	}
	for _, source := range c.Revision.Sources() {
		rights = append(rights, change.Right{Ref: source.Ref, Verbs: kube.ReadVerbs})
	}
	for _, l := range c.Revision.Lookups {
		rights = append(rights, change.Right{Ref: l.Scope, Verbs: kube.ReadVerbs})
	}
	return rights
}
