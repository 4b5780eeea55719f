// Package preview answers the commands' questions with the provisioner's own code, and changes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/worker"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	parallelRuns = 16
	// noRelist is longer than any plan.
	noRelist = 24 * time.Hour
)

// Plan dry-runs the server's run for each namespace that a Component serves or would leave.
func Plan(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, request change.Request) (change.Preview, error) {
	ctx, stop := context.WithCancel(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()

	config = readOnly(config)
	client, err := kube.New(config, mapper)
	if err != nil {
		return change.Preview{}, err
	}
	coreV1, err := corev1client.NewForConfig(config)
	if err != nil {
		return change.Preview{}, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	store := records.NewStore(coreV1, request.ServerNamespace, zap.NewNop(), func(core.RecordsChanged) {})
	watches.Go(func() { store.Run(ctx, noRelist) })
	if err := store.Synced(ctx); err != nil {
		return change.Preview{}, fmt.Errorf("read the records in namespace %s: %w", request.ServerNamespace, err)
	}

	s, spec := &plan{Request: request}, &request.Component.Spec
	never := func() error { return errors.New("a plan calls no hook") }
	workerAs := func(client *kube.Client) *worker.Worker {
		return worker.New(inventory.New(inventory.Config{
			Component: request.Component.Name, Client: client, PerNamespace: spec.WatchScope == v1alpha1.WatchNamespace, Relist: noRelist,
			// A broken watch fails the runs that need it.
			Tell: func(func() core.Event) {},
		}), s, store, hooks.NewCaller(store, coreV1.Secrets(request.ServerNamespace), never))
	}
	s.asServer, s.asUser = workerAs(client.As(request.ServerAccount).As(spec.ServiceAccountRef)), workerAs(client)
	defer s.asServer.Inventory.Close()
	defer s.asUser.Inventory.Close()
	return s.run(ctx)
}

// plan is one Component's, and stands in for the leader.
type plan struct {
	change.Request
	asServer, asUser *worker.Worker
	forecasts        []core.Forecast
	// losing holds the namespaces whose runs have asked the removal guard.
	losing sync.Map
}

// simulated gives the core the cluster as it would be. Of the Components that have no revision given, only whom they select counts.
func simulated(namespaces []*corev1.Namespace, others map[string]*v1alpha1.Component, components ...*render.Component) *core.State {
	state, now := core.New(core.Config{Matches: render.Matches}), time.Now()
	for _, ns := range namespaces {
		// The phase label spares the commands from knowing the server's --selector.
		state.Handle(now, core.NamespaceChanged{Name: ns.Name, Stored: ns, OptedIn: ns.Labels[v1alpha1.LabelPhase] != string(v1alpha1.PhaseRemoving)})
	}
	for _, c := range components {
		state.Handle(now, core.ComponentChanged{Name: c.Name, Object: c.Component, Revision: &c.Revision.Revision})
	}
	for name, c := range others {
		if state.Component(name) == nil {
			state.Handle(now, core.ComponentChanged{Name: name, Object: c, Revision: &nsmeta.Revision{ID: c.Status.Revision}})
		}
	}
	state.Handle(now, core.Started{})
	return state
}

func (s *plan) run(ctx context.Context) (preview change.Preview, err error) {
	if s.forecasts, preview.Waves, err = simulated(s.Namespaces, s.All, s.Request.Component).Forecast(s.Request.Component.Name); err != nil {
		return preview, err
	}
	preview.Outcomes = make([]change.Outcome, len(s.forecasts))
	var runs errgroup.Group
	runs.SetLimit(parallelRuns)
	for i, f := range s.forecasts {
		runs.Go(func() (err error) {
			if ctx.Err() == nil {
				preview.Outcomes[i], err = s.foretell(ctx, f)
			}
			return err
		})
	}
	err = errors.Join(runs.Wait(), ctx.Err())
	failClashes(preview.Outcomes)
	return preview, err
}

// foretell allows for the rights and the kinds that another Component of the plan would bring, of which a dry run knows nothing.
func (s *plan) foretell(ctx context.Context, f core.Forecast) (change.Outcome, error) {
	outcome, err := s.dryRun(ctx, s.asServer, f)
	if err != nil || outcome.Err == nil {
		return outcome, err
	}
	switch cause.Reason(outcome.Err) {
	case v1alpha1.ReasonMissingRights:
		if grant := s.planned(rbacv1.GroupName, f.Job.Key.Namespace); grant != "" {
			outcome, err = s.dryRun(ctx, s.asUser, f)
			outcome.Undecided = cmp.Or(outcome.Undecided, "It lacks rights today that "+grant+" of this plan may give, so the dry runs had yours")
		}
	case v1alpha1.ReasonUnknownKind:
		if crd := s.planned("apiextensions.k8s.io", f.Job.Key.Namespace); crd != "" {
			outcome.Err, outcome.Undecided = nil, "It needs a kind that "+crd+" of this plan may bring"
		}
	}
	return outcome, err
}

// planned names an object of an API group that another Component would write, in the namespace or cluster-wide.
func (s *plan) planned(group, namespace string) string {
	var names []string
	for _, scope := range []string{namespace, ""} {
		for ref, object := range s.Planned[scope] {
			if ref.Kind.Group == group && object != nil {
				names = append(names, ref.Kind.Kind+" "+ref.Name)
			}
		}
	}
	slices.Sort(names)
	return cmp.Or(names...)
}

func (s *plan) dryRun(ctx context.Context, w *worker.Worker, f core.Forecast) (change.Outcome, error) {
	name, c := f.Job.Key.Namespace, s.Request.Component
	outcome, job := change.Outcome{Namespace: name}, worker.Job{Job: f.Job, Revision: c.Revision}
	ctx, dryRun := kube.WithDryRun(ctx, s.Planned)
	defer w.Inventory.Forget(name)
	switch {
	case f.Paused:
		if f.Outdated {
			outcome.Undecided = "Paused by the annotation " + v1alpha1.AnnotationPaused
		}
	case f.Err != nil:
		outcome.Err = f.Err
	case job.Remove:
		if _, outcome.Err = w.Remove(ctx, job); c.Spec.External && !job.Orphan {
			outcome.Calls = []string{"the subscriber: remove"}
		}
	case f.Outdated && f.Lacks != "":
		outcome.Undecided = fmt.Sprintf("It would wait for Component %s, which does not serve the namespace", f.Lacks)
	case c.Spec.External:
		if _, outcome.Err = job.Revision.Params(job.Namespace); f.Outdated && outcome.Err == nil {
			outcome.Calls = []string{"the subscriber: provision"}
		}
	default:
		result, err := w.Provision(ctx, job)
		if outcome.Waits, outcome.Err = result.Waiting != "", err; job.Restoring {
			outcome.Undecided = result.Waiting
		}
	}
	outcome.Calls = append(outcome.Calls, dryRun.Calls...)
	if _, missing := errors.AsType[*render.MissingOutputError](outcome.Err); missing && len(dryRun.Calls) > 0 {
		outcome.Err, outcome.Undecided = nil, "Its objects depend on what the hooks answer"
	}
	_, outcome.Loses = s.losing.Load(name)
	var err error
	outcome.Changes, err = changesOf(dryRun, c.Name)
	return outcome, err
}

func (s *plan) Members() (names []string) {
	for _, f := range s.forecasts {
		if !f.Job.Remove {
			names = append(names, f.Job.Key.Namespace)
		}
	}
	return names
}

func (s *plan) JobOf(namespace string) (worker.Job, bool) {
	at, found := slices.BinarySearchFunc(s.forecasts, namespace, func(f core.Forecast, name string) int { return cmp.Compare(f.Job.Key.Namespace, name) })
	if member := found && !s.forecasts[at].Job.Remove; !member || s.forecasts[at].Paused {
		return worker.Job{}, member
	}
	return worker.Job{Job: s.forecasts[at].Job, Revision: s.Request.Component.Revision}, true
}

func (s *plan) Component(name string) *v1alpha1.Component {
	if name == s.Request.Component.Name {
		return s.Request.Component.Component
	}
	return s.All[name]
}

func (s *plan) Sources() (sources []render.Source) {
	for _, c := range s.All {
		for _, r := range c.Spec.Resources {
			if c.DeletionTimestamp == nil && r.Copy != nil {
				sources = append(sources, render.SourceOf(r.Copy))
			}
		}
	}
	return sources
}

func (s *plan) RecordKinds(context.Context, []string) error { return nil }

func (s *plan) Report(context.Context, apply.Report) {}

func (s *plan) AskRemoval(_ context.Context, namespace string) error {
	s.losing.Store(namespace, true)
	return nil
}
