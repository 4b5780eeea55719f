package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// askOf returns what rendered objects ask of a budget, or nil, and the revision whose budget that is.
// A budget waits for no wave: one part on an older revision must neither hold it down, nor have a quota that nobody counts.
func (w *Worker) askOf(ctx context.Context, job Job, objects []render.Object) (*budget.Ask, *render.Revision) {
	own := render.AskIn(objects)
	if job.Latest == nil || objects == nil {
		return own, job.Revision
	}
	ahead := job
	ahead.Revision = job.Latest
	objects, _ = w.renderRecorded(ctx, ahead) // its wave will tell of an error
	switch later := render.AskIn(objects); {
	case later != nil && own == nil:
		later.Hard = nil
		return later, job.Latest
	case later != nil && later.Group == own.Group && slices.Equal(later.Budget.Names(), own.Budget.Names()):
		own.Budget = later.Budget
		return own, job.Latest
	default:
		return own, job.Revision
	}
}

func quotaOf(job Job, ask *budget.Ask) render.Ref {
	return render.Ref{Kind: budget.QuotaKind, Namespace: job.Key.Namespace, Name: ask.Name}
}

// findQuota adds to an ask, which may be nil, the quota that is there, unless the core hears of that from the watch.
func (w *Worker) findQuota(ctx context.Context, job Job, ask *budget.Ask, objects []render.Object, mayExist bool) error {
	if ask == nil {
		return nil
	}
	ref := quotaOf(job, ask)
	if ask.Hard == nil { // only a run tells the core of such a quota
		w.Inventory.Follow(ref.Namespace, ref)
	}
	mayExist = mayExist || slices.ContainsFunc(objects, func(o render.Object) bool { return o.Ref == ref && o.Spec.Adopt })
	stored, err := w.stored(ctx, job, ref)
	watched := stored != nil && stored.Quota != nil && stored.For == ref.Namespace
	if err != nil || watched || (stored == nil && !mayExist && w.Inventory.Anothers(ref.Namespace, ref) == nil) {
		return err
	}
	whole, err := w.Inventory.Client.Handle(ref, "v1", kube.OwnVerbs).Get(ctx)
	if err != nil {
		return client.IgnoreNotFound(err)
	}
	if ask.Found, err = budget.Read(whole); err != nil {
		return err
	}
	for _, other := range w.records.Beside(job.Key, job.Tenant()) {
		if other.Claim.Shares[ask.Found.Group] != nil {
			ask.From = other.Component
		}
	}
	return nil
}

// Share returns the question that comes between Prepare and Apply, if there is one. It is asked even after an error, since a share may have fallen.
func (r *Run) Share(ctx context.Context, prepared bool) *core.ShareAsked {
	job := r.job
	if !job.InBudget || r.record == nil {
		return nil
	}
	// Without the watch, every quota would look as if it were gone. Other objects fail for that too.
	if _, r.shareErr = r.Inventory.Owned(ctx, budget.QuotaKind, job.Key.Namespace); r.shareErr != nil && !job.Gone {
		return nil
	}
	question := &core.ShareAsked{Job: job.Job}
	if r.shareErr = nil; !prepared || r.unanswered {
		return question
	}
	ask, revision := r.askOf(ctx, job, r.objects)
	if r.shareErr = r.findQuota(ctx, job, ask, r.objects, !r.record.Claim.IsZero()); r.shareErr == nil && ask != nil {
		r.shareErr = r.confirmBudget(ctx, ask, revision)
	}
	if r.shareErr == nil {
		question.Ask = ask
	}
	return question
}

// confirmBudget reads afresh what the budget is worked out from, before a raise. It may have been lowered behind a watch that lags.
func (r *Run) confirmBudget(ctx context.Context, ask *budget.Ask, revision *render.Revision) error {
	job := r.job
	stored, err := r.stored(ctx, job, quotaOf(job, ask))
	if err != nil || !slices.ContainsFunc(revision.Lookups, func(l render.Lookup) bool { return l.InBudget && !l.IsList() }) ||
		!ask.Raises(cmp.Or(cmp.Or(stored, &ownership.Object{}).Quota, ask.Found)) {
		return err
	}
	in, err := revision.Read(job.Namespace, job.Audience, job.Now, r.Inventory.FreshReader(ctx, job.Key.Namespace, job.Asked))
	if err != nil {
		return err
	}
	group, fresh, err := revision.Budget(in)
	if err == nil && (group != ask.Group || !slices.Equal(fresh.Names(), ask.Budget.Names())) {
		r.Result.Again, err = true, core.ErrOvertaken // with what has just been read
	}
	ask.Budget = fresh
	return err
}

// Claim stores what a Verdict says must be stored, and has Apply go by it. Its error ends the run, which is overtaken.
func (r *Run) Claim(ctx context.Context, v budget.Verdict) error {
	if v.Deferred || errors.Is(r.shareErr, core.ErrOvertaken) {
		return core.ErrOvertaken
	}
	occupied, err := r.stillOccupied(ctx, v)
	if r.verdict = v; occupied {
		r.verdict.Lingers, r.Result.Lingers = budget.AwaitsPods, true
	} else if err == nil {
		err = r.records.SetClaim(ctx, r.record, v.Claim)
	}
	r.shareErr = cmp.Or(r.shareErr, err)
	return nil
}

// stillOccupied asks the API server before a claim is dropped. The quota may have gone with its namespace, ahead of the pods, and unseen by the namespace's watch.
func (r *Run) stillOccupied(ctx context.Context, v budget.Verdict) (bool, error) {
	claimed := slices.ContainsFunc(r.records.Of(r.job.Key), func(record *records.Record) bool { return !record.Claim.IsZero() })
	if !claimed || !v.Claim.IsZero() || r.job.Deleting || kube.DryRunOf(ctx) != nil {
		return false, nil
	}
	self, ns := render.Ref{Kind: schema.GroupKind{Kind: "Namespace"}, Name: r.job.Key.Namespace}, &corev1.Namespace{}
	stored, err := r.Inventory.Server.Handle(self, "v1", kube.ReadVerbs).Get(ctx)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, ns)
	}
	if client.IgnoreNotFound(err) != nil {
		return false, fmt.Errorf("read %s: %w", self, err)
	}
	return ns.DeletionTimestamp != nil && budget.StandingOfDeleted(ns) == budget.Terminating, nil
}

// ensureQuota writes what the Verdict gives, and then fails if that is not what was asked for.
func (r *Run) ensureQuota(ctx context.Context, o render.Object) (waiting string, err error) {
	if r.shareErr == nil && r.verdict.Err != nil && r.verdict.Hard == nil {
		return "", r.verdict.Err
	}
	given, err := o.Given(r.verdict)
	if err = cmp.Or(r.shareErr, err); err != nil {
		return "", err
	}
	waiting, err = r.write(ctx, given)
	switch {
	case errors.Is(err, apply.ErrQuotaChanged):
		r.Result.Again = true
		return "", errors.Join(core.ErrOvertaken, err)
	case err != nil:
		r.Result.Unanswered = !slices.Contains([]string{v1alpha1.ReasonConflict, v1alpha1.ReasonDenied, v1alpha1.ReasonInvalidObject, v1alpha1.ReasonMissingRights}, cause.Reason(err))
		return "", err
	case waiting != "":
		return waiting, nil
	case r.verdict.Hard != nil:
		return r.verdict.Waiting, r.verdict.Err
	default:
		return r.await(ctx, given)
	}
}

// awaitsQuota reports whether the namespace is to have a budget's quota that Kubernetes has yet to count. Until then only the one before limits it.
func (r *Run) awaitsQuota(ctx context.Context) bool {
	uncounted := func(w *Worker, job Job, objects []render.Object) bool {
		ask := render.AskIn(objects)
		if ask == nil || kube.DryRunOf(ctx) != nil {
			return false
		}
		ref := quotaOf(job, ask)
		r.Inventory.Follow(ref.Namespace, ref)
		stored, err := w.stored(ctx, job, ref)
		return err != nil || stored == nil || stored.Quota == nil || len(stored.Quota.Used) == 0
	}
	if !r.job.Remove || r.job.Deleting {
		return uncounted(r.Worker, r.job, r.objects)
	}
	return slices.ContainsFunc(r.beside(r.job.Key.Namespace), func(n *neighbour) bool {
		if n.Now == nil || n.Now.Revision == nil || !n.Now.Revision.Budgeted {
			return false
		}
		objects, known := n.render(ctx, n.Now)
		r.Result.Lingers = r.Result.Lingers || !known
		return !known || uncounted(n.Worker, *n.Now, objects)
	})
}
