package preview

import (
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Stale names those of the namespaces in which the marks of a Component's objects are not those of what it renders now.
// Of those it reads only the metadata. It also looks at the patches' targets. It can't tell of a Component that reads a hook's output.
func Stale(ctx context.Context, cluster Cluster, c *render.Component) (stale []string, err error) {
	client, _, err := cluster.connect()
	if err != nil || c.Revision.ReadsHooks {
		return nil, err
	}
	stored, has := map[render.Ref]*ownership.Object{}, map[string][]render.Ref{}
	for kind := range sets.New(inventory.RecordedKinds(c.Component)...).Insert(c.Revision.Kinds()...) {
		// Another Component may have one that both render.
		err := client.EachMetadata(ctx, kind, "", v1alpha1.LabelComponent, func(object metav1.Object) {
			ref, marks := render.Ref{Kind: kind, Namespace: object.GetNamespace(), Name: object.GetName()}, ownership.Read(kind, object)
			if stored[ref] = &marks; marks.Watched() && marks.Component == c.Name && marks.For == ref.Namespace {
				has[marks.For] = append(has[marks.For], ref)
			}
		})
		if err != nil && !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	from, now := newLists(ctx, client), time.Now()
	for _, ns := range cluster.Namespaces {
		var objects []render.Object
		in, err := c.Revision.Read(nsmeta.InputsOf(ns), c.Audience, now, from)
		if err == nil {
			objects, err = c.Revision.Render(in)
		}
		// A patch that admission alters never holds.
		unpatched := nsmeta.PartOf(ns, c.Name).Reason != v1alpha1.ReasonAltered && slices.ContainsFunc(objects, from.lacksPatch)
		if from.err != nil {
			return nil, from.err
		} else if err != nil || unpatched || ownership.Stale(objects, has[ns.Name], func(ref render.Ref) *ownership.Object { return stored[ref] }) {
			stale = append(stale, ns.Name)
		}
	}
	return stale, nil
}

func (l *lists) lacksPatch(o render.Object) bool {
	if o.Spec.Mode != v1alpha1.ModePatch {
		return false
	}
	lacks := func(target *unstructured.Unstructured) bool {
		return target == nil || len(fields.Overridden(o.Content, target)) > 0
	}
	if o.Selector == nil {
		return lacks(l.list(render.Ref{Kind: o.Ref.Kind}, o.Content.GroupVersionKind().Version)[o.Ref])
	}
	for _, target := range l.list(o.Ref, o.Content.GroupVersionKind().Version) {
		if o.Selector.Matches(labels.Set(target.GetLabels())) && lacks(target) {
			return true
		}
	}
	return false
}
