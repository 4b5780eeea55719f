package inventory

import (
	"context"
	"fmt"
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// source is a Secret or ConfigMap that is copied.
type source struct {
	name string
	// fields are those that a copy takes.
	fields map[string]any
}

func trimSource(stored metav1.Object) *source {
	kept := &source{name: stored.GetName(), fields: map[string]any{}}
	if object, ok := stored.(*unstructured.Unstructured); ok {
		for _, name := range []string{"type", "data", "binaryData"} {
			if value, present := object.Object[name]; present {
				kept.fields[name] = value
			}
		}
	}
	return kept
}

// byName is the field selector of a watch, with which a rule with resourceNames is enough.
func byName(name string) string {
	if name == "" {
		return ""
	}
	return fields.OneTermEqualSelector("metadata.name", name).String()
}

// Sources returns what a copy reads, by name. Callers must not change it.
func (v *Inventory) Sources(ctx context.Context, from render.Source) (map[string]map[string]any, error) {
	m, err := synced(ctx, v, v.sources, from, from.Ref, kube.ReadVerbs, func() (mirror.Config[source], error) {
		return mirror.Config[source]{
			Source: v.Client.Objects(from.Kind, from.Namespace).Where(from.Selector, byName(from.Name)),
			Trim:   trimSource,
			Changed: func(change mirror.Change[source]) {
				if !change.Own && !change.First && !reflect.DeepEqual(change.Old, change.New) {
					v.tellReaders(render.Ref{Kind: from.Kind, Namespace: from.Namespace, Name: change.Key.Name}, core.Change{Trigger: queue.TriggerSource})
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, nil
	})
	if err != nil {
		return nil, fmt.Errorf("source %s: %w", from, err)
	}
	if from.Name == "" {
		if err := v.checkHome(ctx, from); err != nil {
			return nil, err
		}
	}
	found := map[string]map[string]any{}
	for _, each := range m.All() {
		found[each.name] = each.fields
	}
	for ref, object := range kube.DryRunOf(ctx).In(from.Namespace) {
		if object != nil && from.Matches(ref, object.GetLabels()) {
			found[ref.Name] = object.Object
		} else if ref.Kind == from.Kind {
			delete(found, ref.Name)
		}
	}
	return found, nil
}

// checkHome fails unless a selector's namespace exists, and is to stay. That takes no right of the Component's account.
func (v *Inventory) checkHome(ctx context.Context, from render.Source) error {
	home := render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: from.Namespace}
	if planned, _ := kube.DryRunOf(ctx).Object(home); planned != nil {
		return nil
	}
	m, err := synced(ctx, v, v.homes, from, home, kube.ReadVerbs, func() (mirror.Config[struct{}], error) {
		return mirror.Config[struct{}]{
			Source: v.Server.Metadata(home.Kind, "").Where("", byName(home.Name)),
			Trim: func(stored metav1.Object) *struct{} {
				if stored.GetDeletionTimestamp() != nil {
					return nil
				}
				return &struct{}{}
			},
			Changed: func(change mirror.Change[struct{}]) {
				if !change.Own && !change.First && (change.Old == nil) != (change.New == nil) {
					v.tellReaders(from.Ref, core.Change{Trigger: queue.TriggerSource})
				}
			},
			Health: func(err error) { v.tellHealth("", err) },
		}, nil
	})
	if err == nil && m.Get(mirror.Key{Name: home.Name}) == nil {
		return from.NoNamespace()
	}
	return err
}
