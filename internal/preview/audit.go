package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// State is how a part's object stands.
type State string

// The states that an audit finds. A Note is no finding.
const (
	Missing      State = "missing"
	Differs      State = "differs"
	Foreign      State = "foreign"
	Paused       State = "paused"
	NotOnboarded State = "not onboarded"
	LeftOver     State = "left over"
	Unmanaged    State = "unmanaged"
	Note         State = "note"
)

// Finding is one thing that an audit has found. Ref is empty if it is about a whole part or namespace.
type Finding struct {
	Namespace, Component string
	Ref                  render.Ref
	State                State
	// Fields are the paths that differ. Neither Diff nor Message holds a Secret's data.
	Fields        []string
	Diff, Message string
}

// audit first renders every part, and then lists each kind once.
type audit struct {
	*lists
	Scope
	findings []Finding
	// schema is that of the kind that is being compared.
	schema map[string]any
	// expected holds, by kind and then by namespace, what should be there.
	expected map[schema.GroupVersionKind]map[string][]*expectation
	// rendered holds every object that some part names, and unknown the parts that may have others.
	rendered sets.Set[render.Ref]
	unknown  sets.Set[queue.Key]
}

// Scope says what to audit.
type Scope struct {
	Components map[string]*render.Component
	// Others are the namespaces that have not opted in.
	Others []string
	// AllComponents and AllNamespaces say that the cluster has no more.
	AllComponents, AllNamespaces bool
	// Kinds are searched for what is left over. Of the Unmanaged ones, a tenant should have only what is rendered.
	Kinds, Unmanaged []schema.GroupKind
}

// Audit compares the objects in the cluster with the Components, by lists alone. It also tells of each namespace that none of them serves.
func Audit(ctx context.Context, cluster Cluster, scope Scope) ([]Finding, error) {
	client, coreV1, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	state, served := cluster.simulated(scope.Components), map[string]bool{}
	a := &audit{
		lists: newLists(ctx, client), Scope: scope, expected: map[schema.GroupVersionKind]map[string][]*expectation{},
		rendered: sets.New[render.Ref](), unknown: sets.New[queue.Key](),
	}
	for _, c := range scope.Components {
		forecasts, _, err := state.Forecast(c.Name)
		var recorded map[string]*records.Record
		if err == nil && len(forecasts) > 0 && (len(c.Spec.Hooks) > 0 || slices.ContainsFunc(c.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Mode == v1alpha1.ModeInitial })) {
			recorded, err = records.List(ctx, coreV1.ConfigMaps(cluster.ServerNamespace), c.Name)
		}
		for _, f := range forecasts {
			if err == nil && a.err == nil && !f.Job.Remove {
				served[f.Job.Key.Namespace] = true
				a.expectPart(c, f, cmp.Or(recorded[f.Job.Namespace.UID], &records.Record{}))
			}
		}
		if err = cmp.Or(err, a.err, ctx.Err()); err != nil {
			return nil, fmt.Errorf("audit Component %s: %w", c.Name, err)
		}
	}
	for _, ns := range cluster.Namespaces {
		if !served[ns.Name] && ns.DeletionTimestamp == nil {
			a.findings = append(a.findings, Finding{Namespace: ns.Name, State: NotOnboarded, Message: "No Component selects it"})
		}
	}
	for _, name := range scope.Others {
		a.findings = append(a.findings, Finding{Namespace: name, State: NotOnboarded, Message: "It has not opted in"})
	}
	for kind, byNamespace := range a.expected {
		if err := a.compareKind(ctx, kind, byNamespace); err != nil {
			return nil, err
		}
	}
	err = a.findExtras(ctx, cluster.Namespaces)
	return a.findings, err
}

func (a *audit) expectPart(c *render.Component, f core.Forecast, record *records.Record) {
	part := expectation{part: decide.Part{Component: c.Name, Namespace: f.Job.Key.Namespace, Orphan: f.Job.Orphan}, paused: f.Paused || c.Spec.Suspend}
	if f.Paused {
		a.add(&part, Finding{Message: "Paused by the annotation " + v1alpha1.AnnotationPaused})
	} else if part.paused {
		a.add(&part, Finding{Message: "The Component is suspended"})
	}
	objects, err := renderFrom(a.lists, c.Revision, f, record)
	if _, unanswered := errors.AsType[*render.MissingOutputError](err); unanswered {
		err = errors.New("they depend on what a hook has yet to answer")
	}
	if err != nil || slices.ContainsFunc(objects, func(o render.Object) bool { return o.Err != nil && o.Selector != nil }) {
		a.unknown.Insert(f.Job.Key)
	}
	if err != nil {
		a.add(&part, Finding{State: Missing, Message: "Its objects cannot be rendered: " + cause.Message(err.Error())})
	}
	for _, o := range objects {
		e, kind := part, o.Content.GroupVersionKind()
		a.rendered.Insert(o.Ref)
		switch e.Object = o; {
		case o.Spec.Mode == v1alpha1.ModeInitial && slices.Contains(record.Initial, o.Ref.Key()):
		case o.Ask != nil && f.Shown.Reason == v1alpha1.ReasonOverBudget:
			a.add(&e, Finding{State: Differs, Message: "It is over its budget: " + f.Shown.Message})
		case o.Err != nil:
			a.add(&e, Finding{State: Missing, Message: o.Err.Error()})
		case a.expected[kind] == nil:
			a.expected[kind] = map[string][]*expectation{o.Ref.Namespace: {&e}}
		default:
			a.expected[kind][o.Ref.Namespace] = append(a.expected[kind][o.Ref.Namespace], &e)
		}
	}
}

func renderFrom(from render.Reader, revision *render.Revision, f core.Forecast, record *records.Record) ([]render.Object, error) {
	params, err := revision.Params(f.Job.Namespace)
	if err = cmp.Or(f.Err, err); err != nil {
		return nil, err
	}
	in, err := revision.Read(f.Job.Namespace, f.Job.Audience, f.Job.Now, from)
	if err != nil {
		return nil, err
	}
	in.Hooks, _ = hooks.Outputs(record, revision.Spec.Hooks, params)
	return revision.Render(in)
}
