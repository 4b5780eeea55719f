package worker

import (
	"context"
	"maps"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// expandCopies gives a copy for each source that a selector matches, and has the namespace follow them all.
func (w *Worker) expandCopies(ctx context.Context, namespace string, objects []render.Object) ([]render.Object, error) {
	return render.ExpandCopies(objects, func(from render.Source) (names []string, known bool) {
		w.Inventory.Follow(namespace, from.Ref)
		sources, err := w.Inventory.Sources(ctx, from)
		if err != nil {
			return nil, false // withSource meets the error again, and the other objects go ahead
		}
		for _, source := range sources.All() {
			names = append(names, source.Name)
		}
		return names, true
	})
}

// isSource reports whether some Component copies an object, so that it must stay.
func (w *Worker) isSource(ctx context.Context, ref render.Ref) (bool, error) {
	for _, from := range w.cluster.Sources() {
		if from.Ref == ref {
			return true, nil
		}
		if from.Ref != (render.Ref{Kind: ref.Kind, Namespace: ref.Namespace}) {
			continue
		}
		selector, err := labels.Parse(from.Selector)
		if err != nil {
			return false, err
		}
		stored, err := w.Inventory.Client.Handle(ref, "v1", kube.OwnVerbs).GetMetadata(ctx)
		if err != nil {
			return false, client.IgnoreNotFound(err)
		}
		if selector.Matches(labels.Set(stored.GetLabels())) {
			return true, nil
		}
	}
	return false, nil
}

// withSource fills in a copy, whose source the namespace then follows. Any other object comes back as it is.
func (w *Worker) withSource(ctx context.Context, namespace string, o render.Object) (render.Object, error) {
	if o.Spec.Copy == nil {
		return o, nil
	}
	w.Inventory.Follow(namespace, o.Copies())
	fields, err := w.copied(ctx, o.Spec.Copy, o.Copies())
	maps.Copy(o.Content.Object, fields)
	return o, err
}

func (w *Worker) copied(ctx context.Context, c *v1alpha1.Copy, ref render.Ref) (map[string]any, error) {
	source, err := w.Inventory.Source(ctx, render.SourceOf(c), ref)
	if err != nil {
		return nil, err
	}
	return render.Copied(c, ref, source.Fields)
}
