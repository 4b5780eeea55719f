package fleet

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/status"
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
	optedIn       time.Time
	timed         bool
	gateTimer     *time.Timer
	gateDone      bool
	writeFailures int
	parts         []*part
}

func (ns *namespace) gone() bool { return ns.stored == nil || ns.stored.DeletionTimestamp != nil }

func (ns *namespace) phase() v1alpha1.Phase {
	if ns.stored == nil {
		return ""
	}
	return v1alpha1.Phase(ns.stored.Labels[v1alpha1.LabelPhase])
}

func (ns *namespace) inputs() render.Namespace {
	if ns.stored == nil {
		return render.Namespace{Name: ns.name}
	}
	inputs := render.NamespaceOf(ns.stored)
	if ns.stamp != nil {
		inputs.Annotations = maps.Clone(ns.stamp)
		maps.Copy(inputs.Annotations, ns.stored.Annotations)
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

// shows reports whether the stored Namespace has a condition for the component.
func (ns *namespace) shows(component string) bool {
	return ns.stored != nil && slices.ContainsFunc(ns.stored.Status.Conditions, func(c corev1.NamespaceCondition) bool {
		return string(c.Type) == v1alpha1.ConditionPartPrefix+component
	})
}

// namespace returns the entry of a name, which reconsider drops again if nothing comes of it.
func (f *Fleet) namespace(name string) *namespace {
	ns := f.namespaces[name]
	if ns == nil {
		ns = &namespace{name: name}
		f.namespaces[name] = ns
	}
	return ns
}

func (f *Fleet) mirrorNamespaces() *mirror.Mirror[corev1.Namespace] {
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseActive, v1alpha1.PhaseFailed, v1alpha1.PhaseRemoving} {
		metrics.Namespaces.WithLabelValues(string(phase))
	}
	return mirror.New(mirror.Config[corev1.Namespace]{
		Source: mirror.From(f.Kube.CoreV1().Namespaces()),
		Trim: func(object metav1.Object) *corev1.Namespace {
			ns, ok := object.(*corev1.Namespace)
			if !ok || !f.concerns(ns) {
				return nil
			}
			return shrink(ns)
		},
		Changed: f.namespaceChanged,
		Health:  mirror.LogErrors(f.Log, "namespaces"),
	})
}

func (f *Fleet) concerns(ns *corev1.Namespace) bool {
	return f.Selector.Enabled(ns.Name, ns.Labels) || status.Marked(ns)
}

func (f *Fleet) namespaceChanged(change mirror.Change[corev1.Namespace]) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ns, stored := f.namespace(change.Key.Name), change.New
	if stored != nil && (ns.stored == nil || ns.stored.UID != stored.UID) {
		// A new namespace of the name starts clean. What the old one is owed is in its records.
		for _, p := range ns.parts {
			p.aim(goal{action: none}, why{})
		}
		*ns = namespace{name: ns.name, stored: ns.stored}
	}
	before := ns.stored
	ns.count(-1)
	ns.stored = stored
	ns.count(1)

	wasEnabled := ns.enabled
	ns.enabled = !ns.gone() && f.Selector.Enabled(ns.name, stored.Labels)
	if ns.enabled && !wasEnabled && f.launch != nil {
		ns.optedIn, ns.timed = time.Now(), false
	}
	switch {
	case !ns.enabled || marks.Stamped(stored.Annotations):
		ns.stamp = nil
	case ns.stamp == nil:
		ns.stamp = marks.NewStamp(marks.UnknownRequester, time.Now())
	}
	f.timeGate(ns)
	if f.launch == nil {
		return
	}
	f.reconsider(ns, why{feed.Urgent, queue.TriggerNamespace})
	for _, p := range ns.parts {
		p.resumeHandover()
	}
	if retry := retryOf(stored); retry != retryOf(before) {
		for _, p := range ns.parts {
			if marks.Lists(retry, p.component.name) {
				p.request(why{feed.Urgent, queue.TriggerRetry})
			}
		}
	}
}

func retryOf(ns *corev1.Namespace) string {
	if ns == nil {
		return ""
	}
	return ns.Annotations[v1alpha1.AnnotationRetry]
}

// count keeps the gauge of namespaces by phase. A label that someone made up is no phase.
func (ns *namespace) count(delta float64) {
	switch phase := ns.phase(); {
	case ns.stored == nil:
	case phase == v1alpha1.PhaseActive || phase == v1alpha1.PhaseFailed || phase == v1alpha1.PhaseRemoving:
		metrics.Namespaces.WithLabelValues(string(phase)).Add(delta)
	default:
		metrics.Namespaces.WithLabelValues(string(v1alpha1.PhasePending)).Add(delta)
	}
}

// reconsider brings each of a namespace's goals up to date, and sees to its status.
func (f *Fleet) reconsider(ns *namespace, because why) {
	ns.parts = slices.DeleteFunc(ns.parts, func(p *part) bool { return f.components[p.component.name] != p.component })
	for _, c := range f.ordered {
		if ns.part(c.name) == nil {
			ns.parts = append(ns.parts, c.newPart(ns))
		}
	}
	// Removal goes against the order of dependencies, so it may take another pass.
	for again := true; again; {
		again = false
		for _, c := range f.ordered {
			p := ns.part(c.name)
			again = (p.aim(p.nextGoal(), because) && len(c.object.Spec.DependsOn) > 0) || again
		}
	}
	ns.parts = slices.DeleteFunc(ns.parts, (*part).over)
	if ns.stored == nil && len(ns.parts) == 0 {
		delete(f.namespaces, ns.name)
	}
	f.scheduleStatus(ns, because.lane)
}

func (f *Fleet) reconsiderAll() {
	for _, ns := range f.namespaces {
		f.reconsider(ns, why{feed.Fleet, queue.TriggerComponent})
	}
}
