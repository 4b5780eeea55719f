package fleet

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/apply"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/kube"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// slowRun is when a namespace is told that a run is still going on.
const slowRun = 2 * time.Second

// errOvertaken means that the namespace has changed, and its watch has yet to say so.
var errOvertaken = errors.New("the namespace has changed")

// run is one attempt at a part's goal.
type run struct {
	part   *part
	goal   goal
	job    worker.Job
	worker *worker.Worker
	// unseen is set if the watch knows nothing of the namespace.
	unseen bool
}

// early reports whether the watch has yet to show the change that admission saw.
func (c *component) early(work queue.Work) bool {
	if work.Trigger != queue.TriggerAdmission {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	ns := c.namespaces[work.Namespace]
	enabled := ns != nil && ns.enabled
	if work.Action == queue.Remove {
		return enabled
	}
	return !enabled || ns.stored.Annotations[v1alpha1.AnnotationOnboardingID] != work.OnboardingID
}

// handle takes nothing from the message but the namespace's name.
func (c *component) handle(ctx context.Context, work queue.Work) error {
	r := c.begin(work.Namespace)
	if r == nil {
		return nil
	}
	defer time.AfterFunc(slowRun, func() { c.writeStatusSoon(work.Namespace, 0, 0) }).Stop()
	var result worker.Result
	err := dispatch.Recovering(c.log, func() (err error) {
		result, err = r.do(ctx)
		return err
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return err // a shutdown is not the part's failure
	}
	return r.finish(result, err)
}

func (c *component) begin(namespace string) *run {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.partIn(namespace)
	if p == nil || !p.goal.takesWork() || c.external() {
		return nil
	}
	p.due, p.running, p.stale, p.ran = false, true, false, p.goal.hash
	return &run{part: p, goal: p.goal, job: p.job(), worker: c.worker, unseen: p.namespace.stored == nil}
}

func (p *part) job() worker.Job {
	c := p.component
	job := worker.Job{
		Namespace: p.namespace.inputs(), Revision: p.goal.revision, Selector: c.selector, Orphan: c.orphans(),
		Gone: p.goal.gone, Restoring: p.goal.restoring, HoldsPods: c.guardsPods, GateClosed: p.namespace.gateClosed(),
		Settled: p.state.Hash == p.goal.hash, Recheck: !p.unaltered,
	}
	if !p.goal.member && c.checked != nil {
		job.Revision = c.checked.Revision
	}
	return job
}

func (r *run) do(ctx context.Context) (worker.Result, error) {
	if r.goal.action == provision {
		return r.worker.Provision(ctx, r.job)
	}
	if r.unseen {
		if err := r.part.component.lookUp(ctx, &r.job); err != nil {
			return worker.Result{}, err
		}
	}
	return worker.Result{}, r.worker.Remove(ctx, r.job)
}

// lookUp asks the API server about a namespace that the watch does not show, since a watch that lags must cause no removal.
func (f *Fleet) lookUp(ctx context.Context, job *worker.Job) error {
	live, err := kube.Timed(ctx, func(ctx context.Context) (*corev1.Namespace, error) {
		return f.Kube.CoreV1().Namespaces().Get(ctx, job.Namespace.Name, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return nil
	case err != nil:
		return fmt.Errorf("read Namespace %s: %w", job.Namespace.Name, err)
	case f.concerns(live):
		return errOvertaken
	default:
		job.Namespace.UID, job.Gone = string(live.UID), live.DeletionTimestamp != nil
		return nil
	}
}

// finish makes the run's outcome the part's state, and returns the error to NAK for.
func (r *run) finish(result worker.Result, err error) error {
	p, c := r.part, r.part.component
	c.mu.Lock()
	defer c.mu.Unlock()
	p.running, p.unaltered = false, len(result.Altered) == 0 && (err == nil || p.unaltered)
	switch {
	case c.components[c.name] != c:
		return nil
	case c.partIn(p.namespace.name) != p:
		// The name has started afresh meanwhile, and its goals were set without what this run has made.
		c.revisit(c.namespace(p.namespace.name), c.partIn(p.namespace.name), why{p.lane, queue.TriggerNamespace})
		return nil
	case p.goal != r.goal || c.worker != r.worker || errors.Is(err, errOvertaken) || apply.NamespaceGone(err, p.namespace.name):
		// The outcome is about inputs that are no more. Whatever is wanted now has a message of its own.
		if err != nil {
			p.log().Debug("A run was overtaken", zap.Error(err))
		}
		err = nil
		p.removed = false
	case errors.Is(err, worker.ErrRemovalHeld):
		err = nil
		p.showHeld()
	case err != nil:
		p.fail(cause.Reason(err), err.Error())
	case !p.stale:
		done := "Provisioned " + count(result.Objects, "object")
		if !p.unaltered && r.goal.action == provision {
			done = cause.Message(done + marks.AlteredLead + strings.Join(result.Altered, "; "))
		}
		p.succeed(result.Waiting, done)
		if result.Objects > 0 && r.goal.action == provision {
			c.guard.Stays(p.namespace.name)
		}
	}
	c.reconsider(p.namespace, why{p.lane, queue.TriggerNamespace})
	return err
}

func (p *part) showHeld() {
	p.show(v1alpha1.PhaseRemoving, marks.ReasonRemovalHeld,
		"Too many namespaces would lose this Component's objects; to go on, "+removals.HowToApprove(p.component.name))
	p.state.Hash, p.swept = p.goal.hash, false
}

func (p *part) fail(reason, message string) {
	p.showFailure(reason, cause.Message(message), p.goal.hash)
	if p.swept {
		p.swept = false
		p.log().Warn("Resync still fails", zap.String("reason", reason))
	}
}

// succeed ends a run that met no error. Waiting says what the part still lacks, if anything.
func (p *part) succeed(waiting, done string) {
	switch {
	case p.swept:
		p.log().Info("Resync succeeded")
	case p.state.Phase == v1alpha1.PhaseFailed:
		p.log().Info("Part recovered")
	}
	p.swept = false
	switch {
	case p.goal.action == remove:
		// In a namespace that stays, it was an earlier one of the name that was removed.
		p.removed = !p.goal.member
		p.show(p.waitingPhase(), marks.ReasonRemoving, "Removed")
	case waiting != "":
		p.show(v1alpha1.PhasePending, marks.ReasonObject, cause.Message(waiting))
	default:
		p.show(v1alpha1.PhaseActive, marks.ReasonProvisioned, done)
	}
	p.state.Hash = p.goal.hash
	p.component.guard.Done(p.namespace.name, !p.goal.member, time.Now())
}

// settled tells the queue why a message is redelivered, or that it no longer is.
func (c *component) settled(ctx context.Context, outcome dispatch.Outcome) {
	key := outcome.Work.Key
	c.feed.Done(key.Namespace)
	var failure *queue.Failure
	if err := outcome.Err; err != nil {
		failure = &queue.Failure{Key: key, Attempt: outcome.Attempt, RetryIn: outcome.RetryIn.String(), Reason: cause.Reason(err), Message: cause.Message(err.Error())}
	}
	c.mu.Lock()
	c.settledAt = time.Now()
	clearFailure := false
	if p := c.partIn(key.Namespace); p != nil {
		p.movedAt, p.retryIn = time.Now(), outcome.RetryIn
		clearFailure, p.failurePublished = p.failurePublished, failure != nil
	}
	c.mu.Unlock()
	c.noteFailure(ctx, key, failure, clearFailure)
}

// noteFailure publishes a Failure, or for nil clears the last one. The next retry or sweep makes up for an error.
func (c *component) noteFailure(ctx context.Context, key queue.Key, failure *queue.Failure, published bool) {
	var err error
	if failure != nil {
		err = c.Queue.PublishFailure(ctx, *failure)
	} else if published {
		err = c.Queue.ClearFailure(ctx, key)
	}
	if err != nil {
		c.log.Warn("Cannot update the part's entry in "+queue.FailureStream, zap.String("namespace", key.Namespace), zap.Error(err))
	}
}
