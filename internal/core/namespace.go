package core

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// namespace is a name that has opted in, or has something left to remove.
type namespace struct {
	name string
	// stored is nil if there is no such Namespace, or it bears no trace of us.
	stored  *corev1.Namespace
	enabled bool
	// stamp stands in for the one that the webhook missed, until it is written.
	stamp map[string]string
	// optedIn is when this process saw it opt in, and timed whether it has been Active since.
	optedIn time.Time
	timed   bool
	// gateOpened is when this process first saw its gate open.
	gateOpened time.Time
	loop       *loop
	parts      []*part
	// strays stand for the Components that do not exist, and of which a backup has brought something. Unsearched means that it may have brought more.
	strays     []nsmeta.Part
	unsearched bool
	// formerName is the name under which a namespace was onboarded, if it was created with the marks of that.
	formerName string
	// unclaimed holds the notes of patches that a backup has brought, until their parts have had a run after the restore.
	unclaimed nsmeta.Notes
	// matched holds the result of each spec.match so far, until the Namespace's inputs change.
	matched map[string]nsmeta.MatchResult
}

// NamespaceChanged tells of a Namespace as it is now.
type NamespaceChanged struct {
	Name string
	// Stored is nil if it is gone, or has neither opted in nor any mark of ours.
	Stored  *corev1.Namespace
	OptedIn bool
	// Stamp is a new one, for a namespace that has opted in and lacks its own.
	Stamp map[string]string
	// Matches are those that Unevaluated has given, with their results.
	Matches []nsmeta.Match
}

func (e NamespaceChanged) apply(s *State) {
	ns := s.namespace(e.Name)
	before := ns.stored
	if e.Stored != nil && (before == nil || before.UID != e.Stored.UID) {
		// A new namespace of the name starts clean. What the old one is owed is in its records.
		for _, p := range ns.parts {
			p.setGoal(goal{action: none}, Demand{})
		}
		*ns, before = namespace{name: ns.name}, nil
	}
	wasEnabled, wasRestoring, wereInputs := ns.enabled, ns.restoring(), ns.inputs()
	ns.stored = e.Stored
	ns.enabled = e.OptedIn && !ns.gone()
	if ns.enabled && !wasEnabled && s.started {
		ns.optedIn, ns.timed = s.now, false
	}
	if before == nil {
		s.findOriginal(ns)
	}
	// A restore may also have ended while no leader ran.
	begins := (ns.restoring() && !wasRestoring) || (before == nil && ns.origin() != "")
	if begins {
		ns.unsearched, ns.unclaimed, s.restoreBegan = true, nsmeta.NotesIn(ns.stored.Annotations), s.now
	} else if ns.origin() == "" {
		ns.unclaimed = nil
	}
	if begins || ns.restoring() != wasRestoring {
		s.emit(Search{})
	}
	ns.stamp = e.stampAfter(ns.stamp)
	if (ns.matched != nil || ns.anyPart((*part).isLingering)) && !sameInputs(wereInputs, ns.inputs()) {
		ns.matched = nil
		ns.recheck((*part).isLingering)
	}
	s.noteMatches(e.Matches)
	s.timeGate(ns)
	s.reconcile(ns, Demand{Urgent, queue.TriggerNamespace})
	for _, p := range ns.parts {
		p.resumeHandover()
	}
	if before == nil || before.Annotations[v1alpha1.AnnotationRetry] != ns.annotation(v1alpha1.AnnotationRetry) {
		ns.retry()
	}
}

// stampAfter keeps the stamp that is about to be written, for as long as the Namespace lacks one.
func (e NamespaceChanged) stampAfter(before map[string]string) map[string]string {
	if before != nil && e.Stamp != nil {
		return before
	}
	return e.Stamp
}

// retry runs the parts that the retry annotation names.
func (ns *namespace) retry() {
	for _, p := range ns.parts {
		if !nsmeta.Lists(ns.annotation(v1alpha1.AnnotationRetry), p.component.name) {
			continue
		}
		// The write that takes the annotation off must leave a trace, or a crash after it would lose the request.
		if p.status.Reason == v1alpha1.ReasonPermanentFailure && p.goal.takesWork() {
			p.showWaiting()
		}
		ns.loop = nil
		p.request(Demand{Urgent, queue.TriggerRetry})
	}
}

// recheck runs some parts again, unless they are about to run or to be retried.
func (ns *namespace) recheck(chosen func(*part) bool) {
	for _, p := range ns.parts {
		if chosen(p) && !p.isQueued() && !p.is(v1alpha1.PhaseFailed) {
			p.request(Demand{Background, queue.TriggerCheck})
		}
	}
}

func (ns *namespace) gone() bool { return ns.stored == nil || ns.stored.DeletionTimestamp != nil }

func (ns *namespace) label(key string) string {
	if ns.stored == nil {
		return ""
	}
	return ns.stored.Labels[key]
}

func (ns *namespace) annotation(key string) string {
	if ns.stored == nil {
		return ""
	}
	return ns.stored.Annotations[key]
}

func (ns *namespace) phase() v1alpha1.Phase { return v1alpha1.Phase(ns.label(v1alpha1.LabelPhase)) }

func (ns *namespace) inputs() nsmeta.Inputs {
	if ns.stored == nil {
		return nsmeta.Inputs{Name: ns.name}
	}
	inputs := nsmeta.InputsOf(ns.stored)
	if own := ns.cloneStamp(); ns.stamp != nil || own != nil {
		inputs.Annotations = labels.Merge(labels.Merge(ns.stamp, ns.stored.Annotations), own)
	}
	return inputs
}

func (ns *namespace) part(component string) *part {
	for _, p := range ns.parts {
		if p.component.name == component {
			return p
		}
	}
	return nil
}

func (ns *namespace) anyPart(test func(*part) bool) bool { return slices.ContainsFunc(ns.parts, test) }

// hasCondition goes by the Namespace as it is stored.
func (ns *namespace) hasCondition(prefix, name string) bool {
	return ns.stored != nil && slices.ContainsFunc(ns.stored.Status.Conditions, func(c corev1.NamespaceCondition) bool {
		rest, ok := strings.CutPrefix(string(c.Type), prefix)
		return ok && rest == name
	})
}
