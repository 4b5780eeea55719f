package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// withSource fills in a copy, whose source the namespace then follows. Any other object comes back as it is.
func (w *Worker) withSource(ctx context.Context, namespace string, o render.Object) (render.Object, error) {
	if o.Spec.Copy == nil {
		return o, nil
	}
	w.Inventory.Follow(namespace, render.SourceOf(o.Spec.Copy))
	fields, err := w.copied(ctx, o.Spec.Copy)
	maps.Copy(o.Content.Object, fields)
	return o, err
}

// copied returns the source's type and chosen keys.
func (w *Worker) copied(ctx context.Context, c *v1alpha1.Copy) (map[string]any, error) {
	source, err := w.Inventory.Source(ctx, render.SourceOf(c))
	if err != nil {
		return nil, err
	}
	fields, missing := map[string]any{}, slices.Clone(c.Keys)
	if kind, ok := source["type"]; ok {
		fields["type"] = kind
	}
	for _, field := range []string{"data", "binaryData"} {
		all, _ := source[field].(map[string]any)
		data := maps.Clone(all)
		maps.DeleteFunc(data, func(key string, _ any) bool { return len(c.Keys) > 0 && !slices.Contains(c.Keys, key) })
		missing = slices.DeleteFunc(missing, func(key string) bool { return data[key] != nil })
		if len(data) > 0 {
			fields[field] = data
		}
	}
	if len(missing) > 0 {
		return nil, cause.New(v1alpha1.ReasonSourceMissing, fmt.Errorf("source %s has no key %q", render.SourceOf(c), missing[0]))
	}
	return fields, nil
}
