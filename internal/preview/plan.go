package preview

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/hooks"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/queue"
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

// Request asks what a Component would do.
type Request struct {
	Cluster
	// Component is as it would be stored. One that is being deleted leaves every namespace.
	Component *render.Component
	// All holds every Component as it would be, by name. One that does not compile has no Revision.
	All map[string]*render.Component
	// ServerAccount is impersonated, unless it is nil or the Component has an account of its own.
	ServerAccount *v1alpha1.ServiceAccountRef
	// Planned holds the inputs in the files, and what the other Components of the plan would do.
	Planned kube.Planned
	// Only, unless it is nil, holds the namespaces to look at. The others get an empty Outcome.
	Only sets.Set[string]
}

// Preview is what a Component would do.
type Preview struct {
	// Outcomes has one for each namespace that it serves or would leave.
	Outcomes []Outcome
	// Waves holds the size of each wave, and last of the rest, if the edit would be staged.
	Waves []int
	// Excesses tells of each group that would hold more than its budget.
	Excesses []string
}

// Outcome is what would happen in one namespace.
type Outcome struct {
	Namespace string
	Changes   []Change
	// Calls tells of what outside systems would hear.
	Calls []string
	// Err is what the part would fail with.
	Err error
	// Undecided says why the changes cannot be told, or not all of them.
	Undecided string
	// Waits means that the part would wait for an object.
	Waits bool
	// Loses means that the namespace would lose objects in a way that the removal guard counts.
	Loses bool
}

// plan is one Component's, and stands in for the leader.
type plan struct {
	Request
	asServer, asUser *worker.Worker
	state            *core.State
	// verdicts holds what the budget would give each namespace in the end.
	verdicts map[string]budget.Verdict
	// neighbours returns a worker for each Component. Few plans need them.
	neighbours func() map[string]*worker.Worker
}

// Work fills in what one namespace's run would do.
type Work func(core.Job, *Outcome) error

// Foretell is Plan with no cluster. The request's namespaces show their parts as they are before, and work stands in for the dry runs.
func Foretell(ctx context.Context, request Request, work Work) (Preview, error) {
	p := &plan{Request: request, state: request.simulated(request.All)}
	return p.run(ctx, func(_ context.Context, f core.Forecast) (Outcome, error) { return p.outcomeOf(f, work) })
}

// Plan dry-runs the server's run for each namespace that a Component serves or would leave.
func Plan(ctx context.Context, request Request) (Preview, error) {
	ctx, stop := context.WithCancel(ctx)
	var watches sync.WaitGroup
	defer watches.Wait()
	defer stop()

	client, coreV1, err := request.connect()
	if err != nil {
		return Preview{}, err
	}
	store := records.NewStore(coreV1, request.ServerNamespace, zap.NewNop(), func(core.RecordsChanged) {})
	watches.Go(func() { store.Run(ctx, noRelist) })
	if err := store.Synced(ctx); err != nil {
		return Preview{}, fmt.Errorf("read the records in namespace %s: %w", request.ServerNamespace, err)
	}

	never := func() error { return errors.New("a plan calls no hook") }
	workerOf := func(c *render.Component, as *kube.Client) *worker.Worker {
		objects := inventory.New(inventory.Config{
			Component: c.Name, Client: as, Server: client, Board: &inventory.Board{},
			PerNamespace: c.Spec.WatchScope == v1alpha1.WatchNamespace, Relist: noRelist,
			// A broken watch fails the runs that need it.
			Tell: func(func() core.Event) {},
		})
		watches.Go(func() {
			<-ctx.Done()
			objects.Close()
		})
		return worker.New(objects, nil, store, hooks.NewCaller(store, coreV1.Secrets(request.ServerNamespace), never))
	}
	p, server := &plan{Request: request, state: request.simulated(request.All)}, client.As(request.ServerAccount)
	p.asServer, p.asUser = workerOf(p.Component, server.As(p.Component.Spec.ServiceAccountRef)), workerOf(p.Component, client)
	p.neighbours = sync.OnceValue(func() map[string]*worker.Worker {
		all := map[string]*worker.Worker{}
		for name, c := range p.All {
			all[name] = workerOf(c, server.As(c.Spec.ServiceAccountRef))
		}
		return all
	})
	ledger, err := p.ledger(ctx, store)
	if err != nil {
		return Preview{}, fmt.Errorf("work out the budget: %w", err)
	}
	p.verdicts = ledger.Foresee(time.Now())
	preview, err := p.run(ctx, p.foretell)
	preview.Excesses = ledger.Excesses()
	return preview, err
}

func (p *plan) run(ctx context.Context, foretell func(context.Context, core.Forecast) (Outcome, error)) (Preview, error) {
	forecasts, waves, err := p.state.Forecast(p.Component.Name)
	if err != nil {
		return Preview{}, err
	}
	preview := Preview{Outcomes: make([]Outcome, len(forecasts)), Waves: waves}
	var runs errgroup.Group
	runs.SetLimit(parallelRuns)
	for i, f := range forecasts {
		if name := f.Job.Key.Namespace; p.Only != nil && !p.Only.Has(name) {
			preview.Outcomes[i].Namespace = name
			continue
		}
		runs.Go(func() (err error) {
			if ctx.Err() == nil {
				preview.Outcomes[i], err = foretell(ctx, f)
			}
			return err
		})
	}
	err = errors.Join(runs.Wait(), ctx.Err())
	failClashes(p.Component.Name, preview.Outcomes)
	return preview, err
}

// In makes a plan the worker.Others of its runs.
func (p *plan) In(namespace string) (all []worker.Neighbour) {
	for _, name := range slices.Sorted(maps.Keys(p.All)) {
		c, found := p.All[name], p.state.Eventually(queue.Key{Component: name, Namespace: namespace})
		n := worker.Neighbour{Component: c.Component, Worker: p.neighbours()[name]}
		if c.Revision != nil {
			n.Sources = c.Revision.Sources()
		}
		if found.Latest != nil {
			n.Latest = new(jobOf(c, *found.Latest))
		}
		if n.Now = n.Latest; found.Now != found.Latest { // it is paused
			n.Now = &worker.Job{}
		}
		all = append(all, n)
	}
	return all
}

func jobOf(c *render.Component, job core.Job) worker.Job {
	return worker.Job{Job: job, Revision: c.Revision, Kinds: inventory.RecordedKinds(c.Component)}
}

func (p *plan) dryRun(ctx context.Context, w *worker.Worker, f core.Forecast) (Outcome, error) {
	return p.outcomeOf(f, func(job core.Job, outcome *Outcome) error { return p.work(ctx, w, jobOf(p.Component, job), outcome) })
}

func (p *plan) outcomeOf(f core.Forecast, work Work) (outcome Outcome, err error) {
	const paused = "Paused by the annotation " + v1alpha1.AnnotationPaused
	outcome.Namespace = f.Job.Key.Namespace
	switch external := p.Component.Spec.External; {
	case f.Paused && f.Outdated:
		outcome.Undecided = paused
	case f.Paused && p.Component.Revision.ReadsData: // only a run shows whether it would miss a change
		var missed Outcome
		if err = work(f.Job, &missed); len(missed.Changes) > 0 || missed.Err != nil {
			outcome.Undecided = paused
		}
	case f.Paused:
	case f.Err != nil:
		outcome.Err = f.Err
	case f.Outdated && f.Lacks != "" && p.All[f.Lacks] == nil:
		outcome.Undecided = "It would wait for Component " + f.Lacks
	case f.Outdated && f.Lacks != "":
		outcome.Undecided = fmt.Sprintf("It would wait for Component %s, which does not serve the namespace", f.Lacks)
	case external && !f.Job.Remove:
		if _, outcome.Err = p.Component.Revision.Params(f.Job.Namespace); f.Outdated && outcome.Err == nil {
			outcome.Calls = []string{"the subscriber: provision"}
		}
	default:
		if external && !f.Job.Orphan {
			outcome.Calls = []string{"the subscriber: remove"}
		}
		err = work(f.Job, &outcome)
	}
	return outcome, err
}

func (p *plan) work(ctx context.Context, w *worker.Worker, job worker.Job, outcome *Outcome) (err error) {
	ctx, dryRun := kube.WithDryRun(ctx, p.Planned)
	defer w.Inventory.Forget(job.Key.Namespace)
	var run *worker.Run
	actions := map[render.Ref]decide.Action{}
	// What an object needs, such as its role or its source, may come later in the run. The server's retry would find it.
	for {
		steps := len(dryRun.Steps)
		run, dryRun.Calls = w.NewRun(job, p), nil
		var needs worker.Needs
		if needs, outcome.Err = run.Prepare(ctx); outcome.Err == nil {
			outcome.Err = run.Claim(ctx, p.verdicts[job.Key.Namespace])
		}
		if outcome.Err == nil {
			outcome.Err = run.Apply(ctx, needs.Survey.Granted())
		}
		maps.DeleteFunc(run.Actions, func(_ render.Ref, action decide.Action) bool { return action == decide.Leave || action == decide.Wait })
		maps.Copy(run.Actions, actions)
		actions, outcome.Loses = run.Actions, outcome.Loses || needs.Survey.Guarded()
		if outcome.Err == nil || len(dryRun.Steps) == steps {
			break
		}
	}
	if outcome.Waits = run.Result.Waiting != ""; job.Restoring && outcome.Waits {
		outcome.Undecided = run.Result.Waiting
	} else if outcome.Err == nil {
		outcome.Undecided = run.Unclaimed
	}
	outcome.Calls = append(outcome.Calls, dryRun.Calls...)
	if _, missing := errors.AsType[*render.MissingOutputError](outcome.Err); missing && len(dryRun.Calls) > 0 {
		outcome.Err, outcome.Undecided = nil, "Its objects depend on what the hooks answer"
	}
	outcome.Changes, err = changesOf(dryRun, actions, job.Key.Namespace)
	for _, ref := range slices.SortedFunc(maps.Keys(run.Heirs), compareRefs) {
		outcome.Changes = append(outcome.Changes, Change{Action: decide.HandOver, Ref: ref, Note: "To Component " + run.Heirs[ref]})
	}
	return err
}
