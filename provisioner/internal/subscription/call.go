package subscription

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// maxLag is how long a message waits for the watches to show what the leader saw.
	maxLag  = 3 * time.Second
	lagPoll = 2 * time.Millisecond
)

var errLeft = errors.New("the namespace has left")

// call is one call of the subscriber, or a message that failed before it came to one.
type call struct {
	verb Verb
	// work holds the UID, hash and parameters.
	work queue.Work
	ns   *corev1.Namespace
	// tenant is nil unless the verb is Add or Resync.
	tenant *tenant
	// quiet is set if a success would tell the leader nothing new.
	quiet  bool
	began  time.Time
	cancel context.CancelCauseFunc
	// cancelled is set if the call was cut short because the namespace is leaving.
	cancelled bool
}

// handle gets messages, and the work that reconcile offers, which has no Action.
func (s *subscription) handle(ctx context.Context, work queue.Work) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	c := &call{work: work, began: time.Now(), cancel: cancel}
	if work.Action != "" {
		if err := s.catchUp(ctx, work); err != nil {
			c.cancel = func(error) {}
			s.mu.Lock()
			defer s.mu.Unlock()
			s.calls[work.Namespace] = c
			return err
		}
	}
	s.forgetIfLeft(work)
	if !s.begin(c) {
		return nil
	}
	err := s.invoke(ctx, c)
	if c.cancelled = errors.Is(context.Cause(ctx), errLeft); c.cancelled {
		s.log.Debug("Cancelled a leaving namespace's call", zap.String("namespace", work.Namespace), zap.Error(err))
		return nil
	}
	return err
}

// catchUp waits until the watch of namespaces is as far as the leader's was.
func (s *subscription) catchUp(ctx context.Context, work queue.Work) error {
	ctx, cancel := context.WithTimeout(ctx, maxLag)
	defer cancel()
	if err := s.watching(ctx); err != nil {
		return err
	}
	// A message may also be ahead of the watch that shows the end of a suspension.
	err := wait.PollUntilContextCancel(ctx, lagPoll, true, func(context.Context) (bool, error) {
		v := s.view(work.Namespace)
		return !v.behind(work) && (v.component == nil || !v.component.Spec.Suspend), nil
	})
	if err != nil && s.view(work.Namespace).behind(work) {
		return fmt.Errorf("the subscriber's watch of namespaces lags: %w", err)
	}
	return nil
}

func (v view) behind(work queue.Work) bool {
	switch {
	case v.ns == nil:
		return work.Action == queue.Provision
	case work.ResourceVersion == "":
		return work.Action == queue.Remove && v.has(work.UID) && !v.part.Leaving()
	default:
		order, err := resourceversion.CompareResourceVersion(v.ns.ResourceVersion, work.ResourceVersion)
		return err == nil && order < 0 // one that is no number cannot be waited for
	}
}

// confirms reports whether Kubernetes still wants what a message asks for. If not, the leader has moved on too.
func (v view) confirms(work queue.Work) bool {
	switch {
	case v.component == nil || v.paused():
		return false
	case work.Action == queue.Provision:
		return v.has(work.UID) && !v.part.Leaving()
	default:
		stays := v.has(work.UID) && (!v.part.Leaving() || v.held())
		// A newer namespace of the name is provisioned only after this removal, so then it is over.
		over := v.ns != nil && string(v.ns.UID) != work.UID && v.has(string(v.ns.UID)) && v.answered()
		return !stays && !over && v.component.Spec.RemovalPolicy != v1alpha1.RemovalOrphan
	}
}

func (s *subscription) forgetIfLeft(work queue.Work) {
	s.mu.Lock()
	v, t := s.view(work.Namespace), s.tenants[work.Namespace]
	s.mu.Unlock()
	if t != nil && (!v.keeps(t.uid) || (work.Action == queue.Remove && work.UID == t.uid && v.confirms(work))) {
		s.forget(work.Namespace)
	}
}

// begin fills in the call, and reports whether there is one to make.
func (s *subscription) begin(c *call) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	name := c.work.Namespace
	v, t := s.view(name), s.tenants[name]
	if c.work.Action == "" {
		planned, ok := s.plan(v, t)
		if !ok {
			return false
		}
		planned.Key = c.work.Key
		c.work, c.quiet = planned, v.part.Phase == v1alpha1.PhaseActive && (t == nil || t.failures == 0)
	} else if !v.confirms(c.work) {
		return false
	}

	c.ns = v.ns
	switch {
	case c.work.Action == queue.Remove:
		c.verb = Remove
		if v.ns == nil || string(v.ns.UID) != c.work.UID {
			c.ns = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(c.work.UID)}}
		}
	case t == nil:
		c.verb, c.tenant = Add, &tenant{uid: c.work.UID, holder: s.attachments.Holder(name, c.work.UID)}
		s.tenants[name] = c.tenant
	case t.uid == c.work.UID:
		c.verb, c.tenant = Resync, t
	default:
		return false // the name changed hands just now; reconcile forgets the old tenant, and the sweep asks again
	}
	if t = c.tenant; t != nil {
		t.hash, t.shown, t.params = c.work.Hash, v.part.Hash.String(), c.work.Params
	}
	s.calls[name] = c
	return true
}

func (s *subscription) invoke(ctx context.Context, c *call) error {
	defer s.watchDeadline(ctx, c)()
	ctx, cancel := context.WithTimeout(ctx, s.Timeout)
	defer cancel()
	if c.tenant != nil {
		ctx = NewContext(ctx, c.tenant.holder)
	}
	log := s.log.With(zap.String("namespace", c.work.Namespace))
	if err := dispatch.Recovering(log, func() error { return s.Call(ctx, c.verb, c.ns, c.work.Params) }); err != nil {
		return fmt.Errorf("%s: %w", c.verb, err)
	}
	log.Debug("The subscriber succeeded", zap.String("call", string(c.verb)))
	return nil
}
