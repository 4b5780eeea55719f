package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// audit first renders every part, and then lists each kind once.
type audit struct {
	client   *kube.Client
	findings []change.Finding
	// expected holds, by kind and then by namespace, what should be there.
	expected map[schema.GroupVersionKind]map[string][]*expectation
	// inputs holds what lookups and copies have read, by name, and readErr the first failure to.
	inputs  map[inputScope]map[string]*unstructured.Unstructured
	readErr error
}

type inputScope struct {
	render.Ref
	version string
}

// Audit compares the objects in the cluster with the Components, by lists alone. It also tells of each namespace that none of them serves.
func Audit(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, request change.AuditRequest) ([]change.Finding, error) {
	config = readOnly(config)
	client, err := kube.New(config, mapper)
	if err != nil {
		return nil, err
	}
	coreV1, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	a := &audit{client: client, expected: map[schema.GroupVersionKind]map[string][]*expectation{}, inputs: map[inputScope]map[string]*unstructured.Unstructured{}}
	state, served := simulated(request.Namespaces, nil, request.Components...), map[string]bool{}
	for _, c := range request.Components {
		forecasts, _, err := state.Forecast(c.Name)
		var recorded map[string]*records.Record
		if err == nil && (len(c.Spec.Hooks) > 0 || slices.ContainsFunc(c.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Mode == v1alpha1.ModeInitial })) {
			recorded, err = records.List(ctx, coreV1.ConfigMaps(request.ServerNamespace), c.Name)
		}
		for _, f := range forecasts {
			if err == nil && a.readErr == nil && !f.Job.Remove {
				served[f.Job.Key.Namespace] = true
				a.expectPart(ctx, c, f, cmp.Or(recorded[f.Job.Namespace.UID], &records.Record{}))
			}
		}
		if err = cmp.Or(err, a.readErr, ctx.Err()); err != nil {
			return nil, fmt.Errorf("audit Component %s: %w", c.Name, err)
		}
	}
	for _, ns := range request.Namespaces {
		if !served[ns.Name] && ns.DeletionTimestamp == nil {
			a.findings = append(a.findings, change.Finding{Namespace: ns.Name, State: change.NotOnboarded, Message: "No Component selects it"})
		}
	}
	for kind, byNamespace := range a.expected {
		if err := a.compareKind(ctx, kind, byNamespace); err != nil {
			return nil, err
		}
	}
	return a.findings, nil
}

func (a *audit) expectPart(ctx context.Context, c *render.Component, f core.Forecast, record *records.Record) {
	part := expectation{component: c.Name, namespace: f.Job.Key.Namespace, paused: f.Paused || c.Spec.Suspend}
	if f.Paused {
		a.add(&part, change.Finding{Message: "Paused by the annotation " + v1alpha1.AnnotationPaused})
	} else if part.paused {
		a.add(&part, change.Finding{Message: "The Component is suspended"})
	}
	objects, err := a.render(ctx, c.Revision, f, record)
	if _, unanswered := errors.AsType[*render.MissingOutputError](err); unanswered {
		err = errors.New("they depend on what a hook has yet to answer")
	}
	if err != nil {
		a.add(&part, change.Finding{State: change.Missing, Message: "Its objects cannot be rendered: " + cause.Message(err.Error())})
	}
	for _, o := range objects {
		e := part
		e.Object = o
		if o.Spec.Mode == v1alpha1.ModeInitial && slices.Contains(record.Initial, records.InitialKey(o.Ref)) {
			continue
		}
		if err := a.fillCopy(ctx, o); err != nil {
			a.add(&e, change.Finding{State: change.Missing, Message: err.Error()})
			continue
		}
		kind := o.Content.GroupVersionKind()
		if a.expected[kind] == nil {
			a.expected[kind] = map[string][]*expectation{}
		}
		a.expected[kind][o.Ref.Namespace] = append(a.expected[kind][o.Ref.Namespace], &e)
	}
}

func (a *audit) render(ctx context.Context, revision *render.Revision, f core.Forecast, record *records.Record) ([]render.Object, error) {
	in := render.Input{Namespace: f.Job.Namespace, Namespaced: a.client.NamespacedIfServed}
	params, err := revision.Params(in.Namespace)
	if err = cmp.Or(f.Err, err); err != nil {
		return nil, err
	}
	in.Hooks, _ = hooks.Outputs(record, revision.Spec.Hooks, params)
	if in.Lookups, err = revision.LookUp(in.Namespace, func(l render.Lookup, ref render.Ref) (map[string]any, error) {
		if object := a.read(ctx, l.Scope, l.Version)[ref.Name]; object != nil {
			return object.Object, nil
		}
		return nil, nil
	}); err != nil {
		return nil, err
	}
	objects, err := revision.Render(in)
	if err != nil {
		return nil, err
	}
	return render.ExpandCopies(objects, func(from render.Source) (names []string, known bool) {
		selector, err := labels.Parse(from.Selector)
		for name, source := range a.read(ctx, from.Ref, "v1") {
			if err == nil && selector.Matches(labels.Set(source.GetLabels())) {
				names = append(names, name)
			}
		}
		return names, true
	})
}

func (a *audit) fillCopy(ctx context.Context, o render.Object) error {
	if o.Spec.Copy == nil {
		return nil
	}
	source := a.read(ctx, render.SourceOf(o.Spec.Copy).Ref, "v1")[o.Copies().Name]
	if source == nil {
		return fmt.Errorf("source %s does not exist", o.Copies())
	}
	fields, err := render.Copied(o.Spec.Copy, o.Copies(), source.Object)
	maps.Copy(o.Content.Object, fields)
	return err
}

// read lists a scope the first time that it is asked for. A failure ends the audit.
func (a *audit) read(ctx context.Context, scope render.Ref, version string) map[string]*unstructured.Unstructured {
	key := inputScope{scope, version}
	if a.inputs[key] == nil {
		a.inputs[key] = map[string]*unstructured.Unstructured{}
		if err := a.client.Each(ctx, scope.Kind.WithVersion(version), scope.Namespace, scope.Name, func(object *unstructured.Unstructured) error {
			a.inputs[key][object.GetName()] = object
			return nil
		}); !meta.IsNoMatchError(err) {
			a.readErr = cmp.Or(a.readErr, err)
		}
	}
	return a.inputs[key]
}
