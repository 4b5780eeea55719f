// Package preview answers the commands' questions with the provisioner's own code, and changes nothing.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/hooks"
	"github.com/nsonboard/nsonboard/provisioner/internal/inventory"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/internal/rollout"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

const (
	parallelRuns = 16
	// noRelist is longer than any plan.
	noRelist = 24 * time.Hour
)

// Plan rehearses the server's run for each namespace that a Component serves or would leave.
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
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return change.Preview{}, fmt.Errorf("make a Kubernetes client: %w", err)
	}
	store := records.NewStore(core, request.ServerNamespace, zap.NewNop(), func(queue.Key) {})
	watches.Go(func() { store.Run(ctx, noRelist) })
	if err := store.Synced(ctx); err != nil {
		return change.Preview{}, fmt.Errorf("read the records in namespace %s: %w", request.ServerNamespace, err)
	}

	s, spec := newStage(request), &request.Component.Spec
	never := func() error { return errors.New("a plan calls no hook") }
	workerAs := func(client *kube.Client) *worker.Worker {
		return worker.New(inventory.New(inventory.Config{
			Component: request.Component.Name, Client: client, PerNamespace: spec.WatchScope == v1alpha1.WatchNamespace, Relist: noRelist,
			// A broken watch fails the runs that need it.
			Alarm: func(string, inventory.Alarm) {}, Health: func(string, error) {},
		}), s, store, hooks.NewCaller(store, core.Secrets(request.ServerNamespace), never))
	}
	s.asServer, s.asUser = workerAs(client.As(request.ServerAccount).As(spec.ServiceAccountRef)), workerAs(client)
	defer s.asServer.Inventory.Close()
	defer s.asUser.Inventory.Close()
	return s.run(ctx)
}

// stage stands in for the fleet.
type stage struct {
	change.Request
	asServer, asUser *worker.Worker
	members          map[string]*corev1.Namespace
	// losing holds the namespaces whose runs have asked the removal guard.
	losing sync.Map
}

func newStage(request change.Request) *stage {
	s := &stage{Request: request, members: map[string]*corev1.Namespace{}}
	for _, ns := range s.Namespaces {
		if serves(s.Component.Component, ns) {
			s.members[ns.Name] = ns
		}
	}
	return s
}

// serves goes by the phase label, which spares the commands from knowing the server's --selector.
func serves(c *v1alpha1.Component, ns *corev1.Namespace) bool {
	if c == nil || c.DeletionTimestamp != nil || ns.DeletionTimestamp != nil || ns.Labels[v1alpha1.LabelPhase] == string(v1alpha1.PhaseRemoving) {
		return false
	}
	selector, err := render.Selector(c.Spec.NamespaceSelector)
	return err == nil && selector.Matches(labels.Set(ns.Labels))
}

func (s *stage) run(ctx context.Context) (change.Preview, error) {
	concerned := slices.DeleteFunc(slices.Clone(s.Namespaces), func(ns *corev1.Namespace) bool {
		return ns.DeletionTimestamp != nil || (s.members[ns.Name] == nil && marks.PartOf(ns, s.Component.Name).Phase == "")
	})
	preview := change.Preview{Outcomes: make([]change.Outcome, len(concerned))}
	var runs errgroup.Group
	runs.SetLimit(parallelRuns)
	for i, ns := range concerned {
		runs.Go(func() (err error) {
			if ctx.Err() == nil {
				preview.Outcomes[i], err = s.foretell(ctx, ns)
			}
			return err
		})
	}
	err := errors.Join(runs.Wait(), ctx.Err())
	if err == nil {
		preview.Waves, err = s.waves()
	}
	return preview, err
}

func (s *stage) paused(ns *corev1.Namespace) bool {
	return marks.Lists(ns.Annotations[v1alpha1.AnnotationPaused], s.Component.Name)
}

// foretell allows for the rights and the kinds that another Component of the plan would bring, of which a dry run knows nothing.
func (s *stage) foretell(ctx context.Context, ns *corev1.Namespace) (change.Outcome, error) {
	outcome, err := s.rehearse(ctx, s.asServer, ns)
	if err != nil || outcome.Err == nil {
		return outcome, err
	}
	switch cause.Reason(outcome.Err) {
	case cause.MissingRights:
		if grant := s.planned(rbacv1.GroupName, ns.Name); grant != "" {
			outcome, err = s.rehearse(ctx, s.asUser, ns)
			outcome.Undecided = cmp.Or(outcome.Undecided, "It lacks rights today that "+grant+" of this plan may give, so the dry runs had yours")
		}
	case cause.UnknownKind:
		if crd := s.planned("apiextensions.k8s.io", ns.Name); crd != "" {
			outcome.Err, outcome.Undecided = nil, "It needs a kind that "+crd+" of this plan may bring"
		}
	}
	return outcome, err
}

// planned names an object of an API group that another Component would write, in the namespace or cluster-wide.
func (s *stage) planned(group, namespace string) string {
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

func (s *stage) rehearse(ctx context.Context, w *worker.Worker, ns *corev1.Namespace) (change.Outcome, error) {
	outcome, job, member := change.Outcome{Namespace: ns.Name}, s.job(ns), s.members[ns.Name] != nil
	outdated := marks.PartOf(ns, s.Component.Name).Hash != job.Revision.Hash(job.Namespace)
	lacking := slices.IndexFunc(s.Component.Spec.DependsOn, func(name string) bool { return !serves(s.All[name], ns) })
	ctx, rehearsal := kube.Rehearse(ctx, s.Planned)
	defer w.Inventory.Forget(ns.Name)
	switch {
	case s.paused(ns):
		if outdated || !member {
			outcome.Undecided = "Paused by the annotation " + v1alpha1.AnnotationPaused
		}
	case !member:
		if outcome.Err = w.Remove(ctx, job); s.Component.Spec.External && !job.Orphan {
			outcome.Calls = []string{"the subscriber: remove"}
		}
	case outdated && lacking >= 0:
		outcome.Undecided = fmt.Sprintf("It would wait for Component %s, which does not serve the namespace", s.Component.Spec.DependsOn[lacking])
	case s.Component.Spec.External:
		if _, outcome.Err = job.Revision.Params(job.Namespace); outdated && outcome.Err == nil {
			outcome.Calls = []string{"the subscriber: provision"}
		}
	default:
		result, err := w.Provision(ctx, job)
		outcome.Waits, outcome.Err = result.Waiting != "", err
	}
	outcome.Calls = append(outcome.Calls, rehearsal.Calls...)
	if _, missing := errors.AsType[*render.MissingOutputError](outcome.Err); missing && len(rehearsal.Calls) > 0 {
		outcome.Err, outcome.Undecided = nil, "Its objects depend on what the hooks answer"
	}
	_, outcome.Loses = s.losing.Load(ns.Name)
	var err error
	outcome.Changes, err = changesOf(rehearsal, s.Component.Name)
	return outcome, err
}

// waves returns the sizes of the waves, if the edit would be staged.
func (s *stage) waves() ([]int, error) {
	c := s.Component
	if c.Spec.Rollout == nil || len(c.Spec.Rollout.Waves) == 0 {
		return nil, nil
	}
	stable := rollout.Stable(&c.Status)
	var members []rollout.Member
	for _, ns := range s.members {
		if stable.Gives(c.Revision.ID, ns.Labels) {
			continue
		}
		part := marks.PartOf(ns, c.Name)
		oldFailure := part.Phase == v1alpha1.PhaseFailed && part.RegressedFrom != stable.Baseline()
		members = append(members, rollout.Member{Name: ns.Name, Labels: ns.Labels, Exempt: oldFailure || s.paused(ns)})
	}
	if len(members) == 0 {
		return nil, nil
	}
	waves, err := rollout.Assign(c.Spec.Rollout.Waves, members, time.Now())
	var sizes []int
	for _, wave := range waves {
		sizes = append(sizes, len(wave))
	}
	return sizes, err
}

func (s *stage) job(ns *corev1.Namespace) worker.Job {
	return worker.Job{
		Namespace: render.NamespaceOf(ns), Revision: s.Component.Revision, Selector: s.Component.Selector,
		Orphan: s.Component.Spec.RemovalPolicy == v1alpha1.RemovalOrphan, Restoring: ns.Annotations[v1alpha1.AnnotationRestoring] != "",
	}
}

func (s *stage) Members() []string { return slices.Sorted(maps.Keys(s.members)) }

func (s *stage) JobOf(namespace string) (worker.Job, bool) {
	switch ns := s.members[namespace]; {
	case ns == nil:
		return worker.Job{}, false
	case s.paused(ns):
		return worker.Job{}, true
	default:
		return s.job(ns), true
	}
}

func (s *stage) Newer(name string) bool { return ownership.Newer(s.All[name], s.Component.Component) }

func (s *stage) Copied(ref render.Ref) bool {
	for _, c := range s.All {
		if c.DeletionTimestamp == nil && slices.ContainsFunc(c.Spec.Resources, func(r v1alpha1.Resource) bool { return r.Copy != nil && render.SourceOf(r.Copy) == ref }) {
			return true
		}
	}
	return false
}

func (s *stage) Kinds() []schema.GroupKind { return recordedKinds(s.Component.Component) }

func recordedKinds(c *v1alpha1.Component) (kinds []schema.GroupKind) {
	for _, name := range c.Status.Kinds {
		kinds = append(kinds, schema.ParseGroupKind(name))
	}
	return kinds
}

func (s *stage) RecordKinds(context.Context, []schema.GroupKind) error { return nil }

func (s *stage) MayRemove(namespace string) bool {
	s.losing.Store(namespace, true)
	return true
}
