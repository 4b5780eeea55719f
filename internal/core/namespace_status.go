package core

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// failureDelay lets the other parts' outcomes share the write of a failure.
	failureDelay = 100 * time.Millisecond
	// maxStaleActive is how long a namespace may say Active while a repair is under way.
	maxStaleActive = time.Second
)

// scheduleStatus decides when to write. While work is in progress a write
// would soon be overwritten, so it waits unless the Namespace would mislead.
func (s *State) scheduleStatus(ns *namespace, priority Priority) {
	switch phase := ns.phase(); {
	case ns.stored == nil:
	case !ns.anyPart((*part).inProgress) || ns.opensGate():
		s.emit(ScheduleStatus{ns.name, priority, 0})
	case ns.anyPart(func(p *part) bool { return p.is(v1alpha1.PhaseFailed) }) && (priority == Urgent || phase != v1alpha1.PhaseFailed):
		s.emit(ScheduleStatus{ns.name, priority, failureDelay})
	// NATS or a subscriber may be away for any time, and the other parts' news must not wait for them.
	case ns.anyPart(func(p *part) bool { return p.inProgress() && (p.component.queueErr() != nil || p.component.external()) }),
		priority == Urgent && phase != v1alpha1.PhasePending && phase != v1alpha1.PhaseRemoving:
		s.emit(ScheduleStatus{ns.name, priority, maxStaleActive})
	}
}

func (ns *namespace) staysActive() bool {
	return ns.phase() == v1alpha1.PhaseActive && !ns.anyPart(func(p *part) bool { return p.inProgress() || p.status.Phase != "" && !p.is(v1alpha1.PhaseActive) })
}

// StatusDue says that a ScheduleStatus has had its turn. If the Namespace already says what it should, it has no answer.
type StatusDue struct{ Namespace string }

// NamespacePatch is for the status subresource. Once it is stored, StatusWritten follows.
type NamespacePatch struct {
	// Stored has the UID and the resourceVersion that must still hold.
	Stored *corev1.Namespace
	// A nil value removes its key. Conditions is the whole list.
	Labels, Annotations map[string]*string
	Conditions          []corev1.NamespaceCondition

	notices []Effect
}

func (e StatusDue) answer(s *State) *NamespacePatch {
	ns := s.find(e.Namespace)
	if ns == nil || ns.stored == nil || !s.started {
		return nil
	}
	parts := ns.statuses()
	phase := nsmeta.Phase(ns.enabled, parts)
	if ns.gone() {
		phase = v1alpha1.PhaseRemoving // it is not usable, whatever it has
	}
	annotations := ns.restoreMarks(phase, s.now)
	annotations[v1alpha1.AnnotationParts], annotations[v1alpha1.AnnotationRetry] = nsmeta.EncodeHashes(parts), ""
	stamps := ns.inputs().Annotations
	for _, key := range nsmeta.StampKeys {
		annotations[key] = cmp.Or(stamps[key], ns.stamp[key])
	}
	if phase == "" {
		for _, key := range append([]string{v1alpha1.AnnotationPaused}, nsmeta.StampKeys...) {
			annotations[key] = ""
		}
	}
	patch := &NamespacePatch{
		Stored: ns.stored, Annotations: changes(ns.stored.Annotations, annotations),
		Labels: changes(ns.stored.Labels, map[string]string{v1alpha1.LabelPhase: string(phase), v1alpha1.LabelGate: ns.gate(s.now)}),
	}
	var differ bool
	if patch.Conditions, differ = ns.conditions(parts, phase, s.now); differ || len(patch.Labels)+len(patch.Annotations) > 0 {
		patch.notices = ns.notices(parts, phase)
		return patch
	}
	return nil
}

// StatusWritten says that a NamespacePatch is stored.
type StatusWritten struct{ Patch *NamespacePatch }

func (e StatusWritten) apply(s *State) {
	s.effects = append(s.effects, e.Patch.notices...)
	if ns := s.find(e.Patch.Stored.Name); ns != nil && ns.phase() == v1alpha1.PhaseActive && !ns.timed && !ns.optedIn.IsZero() {
		ns.timed = true
		s.emit(CountOnboarding{s.now.Sub(ns.optedIn)})
	}
	for _, c := range s.ordered {
		if c.deleting() {
			s.emit(ScheduleSync{c.name, true}) // this may have been its last part
		} else if c.object.Status.Outdated != nil || len(c.traces) > 0 {
			c.statusChanged()
		}
	}
}

// statuses returns the parts that have something to show, in order of Component.
func (ns *namespace) statuses() []nsmeta.Part {
	parts := slices.Clone(ns.strays)
	for _, p := range ns.parts {
		status := p.status
		if p.inProgress() && p.component.queueErr() != nil {
			status.Message = "Its work cannot be queued in NATS; the Component's status says why"
		}
		if status.Phase != "" {
			parts = append(parts, status)
		}
	}
	slices.SortFunc(parts, func(a, b nsmeta.Part) int { return cmp.Compare(a.Component, b.Component) })
	return parts
}

// reference has a namespace, so that an Event goes where the tenant can read it.
func (ns *namespace) reference() corev1.ObjectReference {
	return corev1.ObjectReference{APIVersion: "v1", Kind: "Namespace", Namespace: ns.name, Name: ns.name, UID: ns.stored.UID}
}

// notices returns the Events and the log line that tell of a status write.
func (ns *namespace) notices(parts []nsmeta.Part, phase v1alpha1.Phase) (notices []Effect) {
	notify := func(eventType, reason, message string) {
		if !ns.gone() {
			notices = append(notices, Notify{ns.reference(), eventType, reason, message})
		}
	}
	before := map[string]nsmeta.Part{}
	for _, part := range nsmeta.Parts(ns.stored) {
		before[part.Component] = part
	}
	for _, part := range parts {
		switch old := before[part.Component]; {
		case part.Phase == v1alpha1.PhaseFailed && (old.Phase != part.Phase || old.Message != part.Message):
			notify(corev1.EventTypeWarning, "PartFailed", "Component "+part.Component+": "+part.Message)
		case part.Phase == v1alpha1.PhaseActive && old.Phase == v1alpha1.PhaseFailed:
			notify(corev1.EventTypeNormal, "PartRecovered", "Component "+part.Component+" is Active again")
		}
	}
	if at := slices.IndexFunc(ns.parts, (*part).missedGate); at >= 0 {
		notify(corev1.EventTypeWarning, "GateMissed", "The webhook did not see this namespace opt in, so its pods were not held for Component "+ns.parts[at].component.name)
	}
	if phase != ns.phase() {
		notices = append(notices, Log{Key: queue.Key{Namespace: ns.name}, Message: "Namespace is " + string(cmp.Or(phase, "offboarded"))})
	}
	return notices
}
