package leader

import (
	"context"
	"time"
	"unique"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/summary"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func (l *Leader) mirrorNamespaces() *mirror.Mirror[corev1.Namespace] {
	for _, phase := range []v1alpha1.Phase{v1alpha1.PhasePending, v1alpha1.PhaseActive, v1alpha1.PhaseFailed, v1alpha1.PhaseRemoving} {
		metrics.Namespaces.WithLabelValues(string(phase))
	}
	return mirror.New(mirror.Config[corev1.Namespace]{
		Source: mirror.From(l.kube.CoreV1().Namespaces()),
		Trim: func(object metav1.Object) *corev1.Namespace {
			if ns, ok := object.(*corev1.Namespace); ok && l.concerns(ns) {
				return shrink(ns)
			}
			return nil
		},
		Changed: l.namespaceChanged,
		Health:  mirror.LogErrors(l.Log, "namespaces"),
	})
}

func (l *Leader) concerns(ns *corev1.Namespace) bool {
	return l.Selector.Enabled(ns.Name, ns.Labels) || core.Marked(ns)
}

func (l *Leader) namespaceChanged(change mirror.Change[corev1.Namespace]) {
	event := core.NamespaceChanged{Name: change.Key.Name, Stored: change.New}
	if ns := change.New; ns != nil {
		event.OptedIn = l.Selector.Enabled(ns.Name, ns.Labels)
		if event.OptedIn && ns.DeletionTimestamp == nil && !nsmeta.Stamped(ns.Annotations) {
			event.Stamp = nsmeta.NewStamp(nsmeta.UnknownRequester, time.Now())
		}
	}
	l.mu.Lock()
	event.Matches = render.Evaluate(event.Unevaluated(l.state))
	l.handle(event)
	l.mu.Unlock()

	// The mirror may tell of a change twice, so the gauge goes by what it counted last.
	if phase, ok := l.counted[event.Name]; ok {
		metrics.Namespaces.WithLabelValues(string(phase)).Dec()
		delete(l.counted, event.Name)
	}
	if change.New != nil {
		phase := v1alpha1.Phase(change.New.Labels[v1alpha1.LabelPhase])
		if phase != v1alpha1.PhaseActive && phase != v1alpha1.PhaseFailed && phase != v1alpha1.PhaseRemoving {
			phase = v1alpha1.PhasePending // a label that someone made up is no phase
		}
		l.counted[event.Name] = phase
		metrics.Namespaces.WithLabelValues(string(phase)).Inc()
	}
}

func (l *Leader) mirrorComponents() *mirror.Mirror[v1alpha1.Component] {
	return mirror.New(mirror.Config[v1alpha1.Component]{
		Source: mirror.FromList(l.componentClient, &v1alpha1.ComponentList{}, ""),
		Trim: func(object metav1.Object) *v1alpha1.Component {
			c, _ := object.(*v1alpha1.Component)
			return c
		},
		Changed: l.componentChanged,
		Health:  mirror.LogErrors(l.Log, "Components"),
	})
}

func (l *Leader) componentChanged(change mirror.Change[v1alpha1.Component]) {
	event := core.ComponentChanged{Name: change.Key.Name, Object: change.New, Own: change.Own}
	l.listNow.send()
	var loaded *render.Component
	if old, object := change.Old, change.New; object != nil && (old == nil || old.UID != object.UID || old.Generation != object.Generation) {
		event.Deletion = l.whyDeleted(context.Background(), object) // a request has its own timeout
		if checked, errs := render.Load(object); len(errs) > 0 {
			event.Invalid = cause.New(v1alpha1.ReasonInvalidComponent, errs.ToAggregate())
		} else {
			loaded, event.Revision = checked, &checked.Revision.Revision
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	event.Matches = render.Evaluate(event.Unevaluated(l.state))
	if l.handle(event); loaded != nil {
		c, revision := l.components[event.Name], loaded.Revision
		if c.revisions[revision.ID], c.latest, c.summary = revision, revision.ID, nil; loaded.DeletionTimestamp == nil {
			c.summary = new(summary.Of(loaded))
		}
	}
}

// shrink drops what is never read, and shares the texts that namespaces have in common.
func shrink(ns *corev1.Namespace) *corev1.Namespace {
	ns.ManagedFields, ns.Spec = nil, corev1.NamespaceSpec{}
	delete(ns.Annotations, corev1.LastAppliedConfigAnnotation)
	ns.Labels, ns.Annotations = withSharedTexts(ns.Labels), withSharedTexts(ns.Annotations)
	for i := range ns.Status.Conditions {
		c := &ns.Status.Conditions[i]
		c.Type, c.Status, c.Reason, c.Message = shared(c.Type), shared(c.Status), shared(c.Reason), shared(c.Message)
	}
	return ns
}

func withSharedTexts(set map[string]string) map[string]string {
	result := make(map[string]string, len(set))
	for key, value := range set {
		result[shared(key)] = shared(value)
	}
	return result
}

func shared[T ~string](text T) T { return T(unique.Make(string(text)).Value()) }
