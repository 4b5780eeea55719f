package preview

import (
	"cmp"
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
)

// lists is the render.Reader of a command. It lists each thing the first time that it is asked for.
type lists struct {
	ctx    context.Context
	client *kube.Client
	// oneByOne lists each looked-up object by its name, which suits a single namespace.
	oneByOne bool
	// planned stands in for the cluster's objects.
	planned kube.Planned
	read    map[listed]map[render.Ref]*unstructured.Unstructured
	sorted  render.Lists
	// err is the first failure to read.
	err error
}

type listed struct {
	render.Ref
	version string
}

func newLists(ctx context.Context, client *kube.Client) *lists {
	return &lists{ctx: ctx, client: client, sorted: render.Lists{}, read: map[listed]map[render.Ref]*unstructured.Unstructured{}}
}

func (l *lists) list(scope render.Ref, version string) map[render.Ref]*unstructured.Unstructured {
	key := listed{scope, version}
	if l.read[key] == nil {
		l.read[key] = map[render.Ref]*unstructured.Unstructured{}
		if err := l.client.Each(l.ctx, scope.Kind.WithVersion(version), scope.Namespace, scope.Name, func(object *unstructured.Unstructured) error {
			l.read[key][render.Ref{Kind: scope.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}] = object
			return nil
		}); !meta.IsNoMatchError(err) {
			l.err = cmp.Or(l.err, err)
		}
		l.amend(scope, l.read[key])
	}
	return l.read[key]
}

func (l *lists) amend(scope render.Ref, objects map[render.Ref]*unstructured.Unstructured) {
	for _, planned := range l.planned {
		for ref, object := range planned {
			if ref.Kind != scope.Kind || cmp.Or(scope.Namespace, ref.Namespace) != ref.Namespace {
				continue
			}
			if delete(objects, ref); object != nil {
				objects[ref] = object.DeepCopy()
			}
		}
	}
}

func (l *lists) List(lookup render.Lookup, selector string, _ nsmeta.Inputs) (map[string]map[string]any, error) {
	all := l.list(lookup.Scope, lookup.Version)
	return l.sorted.Get(lookup, selector, maps.Values(all)), l.err
}

func (l *lists) LookUp(lookup render.Lookup, ref render.Ref) (map[string]any, error) {
	if l.oneByOne {
		lookup.Scope = ref
	}
	if object := l.list(lookup.Scope, lookup.Version)[ref]; object != nil {
		return render.AsLookedUp(object), nil
	}
	return nil, l.err
}

func (l *lists) Sources(from render.Source) (map[string]map[string]any, error) {
	if home := (render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: from.Namespace}); from.Name == "" && l.list(home, "v1")[home] == nil {
		return nil, cmp.Or(l.err, from.NoNamespace())
	}
	found := map[string]map[string]any{}
	for ref, object := range l.list(from.Ref, "v1") {
		if from.Matches(ref, object.GetLabels()) {
			found[ref.Name] = object.Object
		}
	}
	return found, l.err
}

func (l *lists) Namespaced(kind schema.GroupKind) (bool, error) {
	return l.client.NamespacedIfServed(kind)
}
