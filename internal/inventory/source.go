package inventory

import (
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Source is a Secret or ConfigMap that is copied. Callers must not change it.
type Source struct {
	Name string
	// Fields are those that a copy takes: type, data and binaryData.
	Fields map[string]any
}

// byName is the field selector of a watch, with which a rule with resourceNames is enough.
func byName(name string) string {
	if name == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// Sources returns the synced mirror of what a copy reads.
func (v *Inventory) Sources(ctx context.Context, from render.Source) (*mirror.Mirror[Source], error) {
	m, err := synced(ctx, v, v.sources, from, from.Ref, kube.ReadVerbs, func() (mirror.Config[Source], error) {
		return mirror.Config[Source]{
			Source: v.Client.Objects(from.Kind, from.Namespace).Where(from.Selector, byName(from.Name)),
			Trim:   trimSource,
			Changed: func(change mirror.Change[Source]) {
				if !change.Own && !reflect.DeepEqual(change.Old, change.New) {
					v.notify(render.Ref{Kind: from.Kind, Namespace: from.Namespace, Name: change.Key.Name}, false, everyone)
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, nil
	})
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", from, err)
	}
	return m, nil
}

// Source returns one of the objects that a copy reads.
func (v *Inventory) Source(ctx context.Context, from render.Source, ref render.Ref) (*Source, error) {
	m, err := v.Sources(ctx, from)
	if err != nil {
		return nil, err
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
	return source, nil
}

func trimSource(stored metav1.Object) *Source {
	source := &Source{Name: stored.GetName(), Fields: map[string]any{}}
	if object, ok := stored.(*unstructured.Unstructured); ok {
		for _, name := range []string{"type", "data", "binaryData"} {
			if value, present := object.Object[name]; present {
				source.Fields[name] = value
			}
		}
	}
	return source
}
