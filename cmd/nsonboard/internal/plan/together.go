package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/preview"
)

// simulate plans each Component on top of what those before it would do. One that a later one
// could unblock gets a second turn, as the server's retry would give it.
func (p *Plan) simulate(ctx context.Context, request preview.Request) error {
	ordered, stored, inputs := p.byDependency(), request.Namespaces, request.Planned
	turn := func(component *Component) (err error) {
		request.Component, request.Only, request.Planned = component.proposed, component.only, plannedBy(ordered, component, inputs)
		request.Namespaces = patched(stored, request.Planned)
		if component.preview, err = preview.Plan(ctx, request); err != nil {
			return fmt.Errorf("plan Component %s: %w", component.Name, err)
		}
		return nil
	}
	for _, component := range ordered {
		if err := turn(component); err != nil {
			return err
		}
	}
	for i, component := range ordered {
		later := plannedBy(ordered[i:], component, nil)
		blocked := slices.ContainsFunc(component.preview.Outcomes, func(o preview.Outcome) bool { return o.Err != nil || o.Waits })
		if len(later) > 0 && (blocked || !slices.Equal(patched(stored, later), stored)) {
			if err := turn(component); err != nil {
				return err
			}
		}
	}
	return nil
}

// byDependency returns the Components that admission would take, each after those that it depends on.
func (p *Plan) byDependency() (ordered []*Component) {
	unseen := map[string]*Component{}
	for _, c := range p.Components {
		unseen[c.Name] = c
	}
	var visit func(name string)
	visit = func(name string) {
		if c := unseen[name]; c != nil && c.Refused == "" {
			delete(unseen, name)
			for _, dependency := range c.proposed.Spec.DependsOn {
				visit(dependency)
			}
			ordered = append(ordered, c)
		}
	}
	for _, c := range p.Components {
		visit(c.Name)
	}
	return ordered
}

func plannedBy(components []*Component, except *Component, inputs kube.Planned) kube.Planned {
	planned := kube.Planned{}
	for namespace, objects := range inputs {
		planned[namespace] = maps.Clone(objects)
	}
	for _, c := range components {
		for _, outcome := range c.preview.Outcomes {
			for _, made := range outcome.Changes {
				if c != except && made.Writes() {
					planned.Set(made.Ref, made.After)
				}
			}
		}
	}
	return planned
}

// patched returns the namespaces with the labels and annotations that they would have.
func patched(namespaces []*corev1.Namespace, planned kube.Planned) []*corev1.Namespace {
	namespaces = slices.Clone(namespaces)
	for i, ns := range namespaces {
		if after := planned[""][namespaceRef(ns.Name)]; after != nil {
			namespaces[i] = ns.DeepCopy()
			namespaces[i].Labels, namespaces[i].Annotations = after.GetLabels(), after.GetAnnotations()
		}
	}
	return namespaces
}
