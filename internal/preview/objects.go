package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	runtimeclient "sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The further states of an Object, which may be Missing too.
const (
	Present State = "present"
	// Taken means that an object of the name exists, and is not the Component's.
	Taken State = "someone else's"
	// PatchTarget is someone else's object, on which the Component keeps some fields.
	PatchTarget State = "patch target"
	// Initial is made once, and is then the tenant's to keep or delete.
	Initial State = "initial"
)

// Object is one of a part's objects.
type Object struct {
	render.Ref
	State State
}

// Objects lists what a Component has for a namespace, and what it lacks. It reads
// metadata alone. With an error, it still returns the kinds that it could read.
func Objects(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, c *v1alpha1.Component, ns *corev1.Namespace) ([]Object, error) {
	client, err := kube.New(config, mapper)
	if err != nil {
		return nil, err
	}
	states, scopes := map[render.Ref]State{}, map[render.Ref]bool{}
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
			states[o.Ref] = PatchTarget
		case o.Spec.Mode == v1alpha1.ModeInitial:
			states[o.Ref] = Initial
		case o.Ref.Name != "": // a selector's copies show as they are found
			states[o.Ref], scopes[render.Ref{Kind: o.Ref.Kind, Namespace: o.Ref.Namespace}] = Missing, true
		}
	}

	var errs []error
	for _, scope := range slices.SortedFunc(maps.Keys(scopes), compareRefs) {
		err := client.EachMetadata(ctx, scope.Kind, scope.Namespace, v1alpha1.LabelComponent+"="+c.Name, func(object metav1.Object) {
			ref, stored := render.Ref{Kind: scope.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}, ownership.Read(scope.Kind, object)
			if stored.Component == c.Name && (stored.For == ns.Name || states[ref] == Missing) {
				states[ref] = Present
			}
		})
		if err != nil {
			errs = append(errs, err)
			maps.DeleteFunc(states, func(ref render.Ref, _ State) bool {
				return ref.Kind == scope.Kind && ref.Namespace == scope.Namespace
			})
		}
	}
	var objects []Object
	for _, ref := range slices.SortedFunc(maps.Keys(states), compareRefs) {
		if states[ref] == Missing {
			states[ref], err = unlisted(ctx, client, ref, c.Name)
			errs = append(errs, err)
		}
		objects = append(objects, Object{Ref: ref, State: states[ref]})
	}
	return objects, errors.Join(errs...)
}

// unlisted tells the state of an object that no list by the Component's label has shown.
func unlisted(ctx context.Context, client *kube.Client, ref render.Ref, component string) (State, error) {
	stored, err := client.Handle(ref, "", kube.ReadVerbs).GetMetadata(ctx)
	if err != nil {
		return Missing, runtimeclient.IgnoreNotFound(fmt.Errorf("get %s: %w", ref, err))
	}
	switch marks := ownership.Read(ref.Kind, stored); {
	case decide.Ours(component, &marks):
		return Present, nil
	case marks.Watched():
		return State("Component " + marks.Component + "'s"), nil
	default:
		return Taken, nil
	}
}

func compareRefs(a, b render.Ref) int { return cmp.Compare(a.String(), b.String()) }

// wanted renders the part, if it is on the latest revision and that can be rendered here. Otherwise its status says why.
func wanted(ctx context.Context, client *kube.Client, c *v1alpha1.Component, ns *corev1.Namespace) []render.Object {
	loaded, errs := render.Load(c)
	if part := nsmeta.PartOf(ns, c.Name); len(errs) > 0 || ns.DeletionTimestamp != nil || part.Leaving() || part.Hash.Revision != loaded.Revision.ID {
		return nil
	}
	from := withoutSources{newLists(ctx, client)}
	from.oneByOne = true
	in, err := loaded.Revision.Read(nsmeta.InputsOf(ns), loaded.Audience, time.Now(), from)
	if err != nil {
		return nil
	}
	objects, err := loaded.Revision.Render(in)
	if err != nil {
		return nil
	}
	return objects
}

// withoutSources reads no Secret's data.
type withoutSources struct{ *lists }

func (withoutSources) Sources(render.Source) (map[string]map[string]any, error) {
	return nil, errors.ErrUnsupported
}
