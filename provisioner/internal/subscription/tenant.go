package subscription

import (
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/dispatch"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// tenant is a namespace that has had its Add in this process. The subscription's mutex guards it.
type tenant struct {
	uid    string
	holder *Holder
	// hash and params are those of the latest call. Shown is the part's hash at that time, which lags a message's.
	hash, shown string
	params      map[string]string

	// tried is set once a call has ended, and worked once one has succeeded.
	tried, worked bool
	// failures counts the calls that failed in a row.
	failures int
	// permanent is set after a permanent failure, and permanentShown once the part has told of it.
	permanent, permanentShown bool
	// due is when the next call is, if nothing changes first.
	due   time.Time
	timer *time.Timer
}

// view is what Kubernetes says of one part. Its pointers may be nil.
type view struct {
	component *v1alpha1.Component
	ns        *corev1.Namespace
	part      nsmeta.Part
}

func (s *subscription) view(name string) view {
	ns := s.namespaces.Get(mirror.Key{Name: name})
	return view{s.component(), ns, nsmeta.PartOf(ns, s.Component)}
}

// has reports whether the namespace of that UID is there, and has the part.
func (v view) has(uid string) bool {
	return v.ns != nil && string(v.ns.UID) == uid && v.ns.DeletionTimestamp == nil && v.part.Phase != ""
}

// keeps reports whether a tenant's state stays. While the part only says Removing, the removal guard may yet hold it.
func (v view) keeps(uid string) bool {
	return v.component != nil && v.has(uid) && (!v.part.Leaving() || v.part.Phase == v1alpha1.PhaseRemoving)
}

func (v view) held() bool { return v.part.Reason == v1alpha1.ReasonRemovalHeld }

// paused reports whether an administrator wants the part left alone.
func (v view) paused() bool {
	return (v.component != nil && v.component.Spec.Suspend) ||
		(v.ns != nil && v.ns.DeletionTimestamp == nil && nsmeta.Lists(v.ns.Annotations[v1alpha1.AnnotationPaused], v.part.Component))
}

// answered reports whether the part's state is a subscriber's word. Until then it may wait for a dependency or a wave.
func (v view) answered() bool {
	failed := v.part.Reason == v1alpha1.ReasonSubscriberFailed || v.part.Reason == v1alpha1.ReasonPermanentFailure
	return v.part.Phase == v1alpha1.PhaseActive || (failed && !v.part.Leaving())
}

// changed reports whether another replica has answered for inputs that this one has not seen.
func (v view) changed(t *tenant) bool {
	hash := v.part.Hash.String()
	return v.answered() && hash != t.hash && hash != t.shown
}

// wantsCall reports whether the subscriber should be called with no message. The tenant is nil before its Add.
func (v view) wantsCall(t *tenant) bool {
	switch {
	case v.ns == nil || !v.keeps(string(v.ns.UID)):
		return false
	case v.paused() || v.held():
		// The namespace is in use, so a new process needs its state. Nothing else is done.
		inUse := v.part.Phase == v1alpha1.PhaseActive || v.held()
		return inUse && (t == nil || (!t.worked && !t.permanent && !time.Now().Before(t.due)))
	case t == nil:
		return v.answered()
	case !v.answered() && v.part.Reason != v1alpha1.ReasonWaitingForSubscriber:
		return false
	case v.changed(t):
		return true
	case t.permanent:
		return t.permanentShown && v.part.Phase == v1alpha1.PhaseActive // it was retried, and another replica succeeded
	default:
		return !time.Now().Before(t.due) && v.part.Reason != v1alpha1.ReasonPermanentFailure
	}
}

// plan returns the work that this process owes a namespace by itself, if any.
func (s *subscription) plan(v view, t *tenant) (work queue.Work, ok bool) {
	if !v.wantsCall(t) {
		return work, false
	}
	work.UID = string(v.ns.UID)
	if t != nil && !v.changed(t) {
		work.Hash, work.Params = t.hash, t.params
		return work, true
	}
	var err error
	work.Hash = v.part.Hash.String()
	work.Params, err = v.readParams()
	// An error is one that nsonboard is about to fail the part for, with the same words.
	return work, err == nil
}

// parameters returns those of the part's own revision. One that the status has yet to list is the spec's.
func (v view) parameters() []v1alpha1.Parameter {
	name := v.part.Hash.Revision
	if v.part.Hash == nsmeta.Removal { // it is held, and no wave reaches a namespace that leaves
		name = v.component.Status.StableRevision
	}
	for _, revision := range v.component.Status.Revisions {
		if revision.Name == name {
			return revision.Parameters
		}
	}
	return v.component.Spec.Parameters
}

func (v view) readParams() (map[string]string, error) {
	specs := v.parameters()
	parameters := make([]nsmeta.Parameter, len(specs))
	for i, spec := range specs {
		var err error
		if parameters[i], err = nsmeta.NewParameter(spec); err != nil {
			return nil, err
		}
	}
	return nsmeta.ReadParameters(parameters, v.ns.Labels, v.ns.Annotations)
}

// reconcile looks at a namespace, and lines up whatever it needs here.
func (s *subscription) reconcile(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v, t := s.view(name), s.tenants[name]
	if c := s.calls[name]; c != nil {
		if c.verb != Remove && (!v.keeps(c.work.UID) || (v.part.Leaving() && !v.held())) {
			c.cancel(errLeft)
		}
		return // it is reconciled again when the call is settled
	}
	attempt := 1
	if t != nil {
		attempt += t.failures
		t.permanentShown = t.permanentShown || (t.permanent && v.part.Phase == v1alpha1.PhaseFailed)
		if v.part.Hash.String() == t.hash {
			t.shown = t.hash
		}
	}
	local := queue.Work{Key: queue.Key{Component: s.Component, Namespace: name}}
	if t != nil && !v.keeps(t.uid) {
		s.dispatcher.Offer(local, 1)
	} else if _, ok := s.plan(v, t); ok {
		s.dispatcher.Offer(local, attempt)
	}
}

func (s *subscription) callAgain(name string, t *tenant, after time.Duration) {
	t.due = time.Now().Add(after)
	if t.timer == nil {
		t.timer = time.AfterFunc(after, func() { s.reconcile(name) })
	} else {
		t.timer.Reset(after)
	}
}

// forget drops a tenant, and stops what was attached to it. No call of its namespace may be running.
func (s *subscription) forget(name string) {
	s.mu.Lock()
	t := s.tenants[name]
	delete(s.tenants, name)
	s.mu.Unlock()
	if t == nil {
		return
	}
	if t.timer != nil {
		t.timer.Stop()
	}
	log := s.log.With(zap.String("namespace", name))
	if err := dispatch.Recovering(log, func() error { t.holder.Release(); return nil }); err != nil {
		log.Error("Cannot stop what was attached to the namespace", zap.Error(err))
	}
	log.Debug("Forgot the namespace")
}

func (s *subscription) serves(ns *corev1.Namespace) bool {
	v := view{s.component(), ns, nsmeta.PartOf(ns, s.Component)}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tenants[ns.Name]
	return t != nil && v.keeps(t.uid)
}

func (s *subscription) awaitsFirstCall(name string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	_, wanted := s.plan(s.view(name), nil)
	t := s.tenants[name]
	return wanted && (t == nil || !t.tried)
}
