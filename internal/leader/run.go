package leader

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/inventory"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/worker"
)

// slowRun is when a namespace is told that a run is still going on.
const slowRun = 2 * time.Second

func (c *component) early(work queue.Work) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state.Early(work)
}

// runPart returns the error to NAK for.
func (c *component) runPart(ctx context.Context, work queue.Work) error {
	c.mu.Lock()
	asked := askLocked(c, core.Delivered{Key: c.key(work.Namespace)})
	if asked == nil {
		c.mu.Unlock()
		return nil
	}
	job, w := c.compiled(*asked), c.worker
	c.mu.Unlock()
	defer time.AfterFunc(slowRun, func() { c.send(core.RunSlow{Key: job.Key}) }).Stop()
	occupied := dispatch.WorkerOf(ctx)
	ctx = kube.WithCaller(ctx, &kube.Caller{Throttle: c.throttle, Component: c.name, Retry: occupied.Retry, Queued: occupied.Queued, Sent: occupied.Sent})
	var result core.Result
	err := dispatch.Recovering(c.log, func() (err error) {
		result, err = c.do(ctx, w, job)
		return err
	})
	if errors.Is(ctx.Err(), context.Canceled) {
		return err // a shutdown is not the part's failure
	}
	if failed := askOf(c, core.RunEnded{Job: *asked, Result: result, Err: err}); failed {
		return err
	}
	if err != nil {
		c.log.Debug("A run was overtaken, or waits for another Component", zap.String("namespace", work.Namespace), zap.Error(err))
	}
	return nil
}

// compiled needs the mutex held.
func (c *component) compiled(job core.Job) worker.Job {
	return worker.Job{Job: job, Revision: c.revisions[job.RevisionID], Latest: c.revisions[job.LatestID], Kinds: inventory.RecordedKinds(c.state.Component(c.name))}
}

func (c *component) do(ctx context.Context, w *worker.Worker, job worker.Job) (core.Result, error) {
	if job.Remove && job.Unseen {
		live, err := c.lookUp(ctx, job.Namespace.Name)
		if err != nil || live.Concerns {
			return core.Result{}, cmp.Or(err, core.ErrOvertaken)
		}
		job.Namespace.UID, job.Gone = live.UID, live.Gone
	}
	if err := c.records.Refresh(ctx, job.Key); err != nil {
		return core.Result{}, err
	}
	run := w.NewRun(job, others{c.Leader})
	var consent core.Consent
	needs, err := run.Prepare(ctx)
	if run.Result.Change = askOf(c, core.Rendered{Job: job.Job, Rendering: needs.Rendering}); err == nil {
		consent, err = c.meet(ctx, needs)
	}
	if question := run.Share(ctx, err == nil); question != nil {
		err = cmp.Or(err, run.Claim(ctx, askOf(c, *question)))
	}
	if err == nil {
		err = run.Apply(ctx, consent)
	}
	for _, report := range run.Reports {
		if c.report(ctx, report, run.Result.Change); report.Reason != apply.Repaired {
			run.Result.Written = append(run.Result.Written, report.Summary())
		}
	}
	return run.Result, err
}

// meet sees to what a run needs before it writes.
func (c *component) meet(ctx context.Context, needs worker.Needs) (consent core.Consent, err error) {
	if len(needs.Kinds) > 0 {
		if _, err := c.update(ctx, core.KindsUsed{Component: c.name, Kinds: needs.Kinds}); err != nil {
			return consent, fmt.Errorf("record the kinds in use: %w", err)
		}
	}
	if needs.Survey != nil {
		consent = askOf(c, *needs.Survey)
	}
	if consent.Counted {
		_, err = c.update(ctx, core.RemovalsDue{Component: c.name})
	}
	return consent, err
}

// others is a run's view of the core.
type others struct{ *Leader }

func (o others) In(namespace string) (all []worker.Neighbour) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(o.components)) {
		c := o.components[name]
		found := o.state.Neighbour(c.key(namespace))
		n := worker.Neighbour{Component: found.Component, Worker: c.worker}
		if found.Now != nil {
			n.Now = new(c.compiled(*found.Now))
		}
		if found.Latest != nil {
			n.Latest = new(c.compiled(*found.Latest))
		}
		for _, revision := range c.revisions {
			n.Sources = append(n.Sources, revision.Sources()...)
		}
		all = append(all, n)
	}
	return all
}

// lookUp asks the API server about a namespace that the watch does not show.
func (l *Leader) lookUp(ctx context.Context, name string) (*core.Live, error) {
	live, err := kube.Timed(ctx, "Namespace", func(ctx context.Context) (*corev1.Namespace, error) {
		return l.kube.CoreV1().Namespaces().Get(ctx, name, metav1.GetOptions{})
	})
	switch {
	case apierrors.IsNotFound(err):
		return &core.Live{Gone: true}, nil
	case err != nil:
		return nil, fmt.Errorf("read Namespace %s: %w", name, err)
	default:
		return &core.Live{UID: string(live.UID), Gone: live.DeletionTimestamp != nil, Concerns: l.concerns(live)}, nil
	}
}

func (c *component) settled(ctx context.Context, outcome dispatch.Outcome) {
	key := outcome.Work.Key
	c.outbox.done(key.Namespace)
	c.send(core.Answered{Key: key, RetryIn: outcome.RetryIn})
	if err := outcome.Err; err != nil {
		c.noteFailure(ctx, key, &queue.Failure{
			Key: key, Attempt: outcome.Attempt, RetryIn: outcome.RetryIn.String(), Reason: cause.Reason(err), Message: cause.Message(err.Error()),
		})
	} else {
		c.noteFailure(ctx, key, nil)
	}
}

// noteFailure tells the queue why a message is redelivered or, for nil, that it no longer is. The next retry or sweep makes up for an error.
func (c *component) noteFailure(ctx context.Context, key queue.Key, failure *queue.Failure) {
	c.mu.Lock()
	recovered := failure == nil && c.failing.Has(key.Namespace) && !c.state.Failing(key)
	if recovered {
		c.failing.Delete(key.Namespace)
	} else if failure != nil {
		c.failing.Insert(key.Namespace)
	}
	c.mu.Unlock()
	var err error
	if recovered {
		err = c.Queue.ClearFailure(ctx, key)
	} else if failure != nil {
		err = c.Queue.PublishFailure(ctx, *failure)
	}
	if err != nil {
		c.log.Warn("Cannot update the part's entry in "+queue.FailureStream, zap.String("namespace", key.Namespace), zap.Error(err))
	}
}
