// Package status words what is written on Namespaces and Components. It does no I/O.
package status

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Namespace is what a Namespace should say.
type Namespace struct {
	Enabled bool
	// Parts are in order of component.
	Parts []marks.Part
	// Stamp holds the annotations that the webhook missed.
	Stamp map[string]string
	// Gate and Restoring are the values of that label and that annotation.
	Gate, Restoring string
}

// Marked reports whether a namespace bears anything that offboarding removes.
func Marked(ns *corev1.Namespace) bool {
	return ns.Labels[v1alpha1.LabelPhase] != "" || ns.Annotations[v1alpha1.AnnotationParts] != "" ||
		ns.Annotations[v1alpha1.AnnotationOnboardingID] != "" || slices.ContainsFunc(ns.Status.Conditions, isPart)
}

func isPart(c corev1.NamespaceCondition) bool {
	return strings.HasPrefix(string(c.Type), v1alpha1.ConditionPartPrefix)
}

// Phase is empty once a namespace is offboarded. One that is being deleted is not usable, whatever it has.
func (n Namespace) Phase(stored *corev1.Namespace) v1alpha1.Phase {
	if stored.DeletionTimestamp != nil {
		return v1alpha1.PhaseRemoving
	}
	return marks.Phase(n.Enabled, n.Parts)
}

// Patch returns the merge patch for the status subresource, which can set
// labels, annotations and conditions at once. It is nil if nothing differs.
func (n Namespace) Patch(stored *corev1.Namespace, now time.Time) map[string]any {
	phase := n.Phase(stored)
	labels := map[string]string{v1alpha1.LabelPhase: string(phase), v1alpha1.LabelGate: n.Gate}
	annotations := map[string]string{v1alpha1.AnnotationParts: marks.EncodeHashes(n.Parts), v1alpha1.AnnotationRetry: "", v1alpha1.AnnotationRestoring: n.Restoring}
	for key, value := range n.Stamp {
		if stored.Annotations[key] == "" {
			annotations[key] = value
		}
	}
	if phase == "" {
		for _, key := range append([]string{v1alpha1.AnnotationPaused}, marks.StampKeys...) {
			annotations[key] = ""
		}
	}

	labelChanges, annotationChanges := changes(stored.Labels, labels), changes(stored.Annotations, annotations)
	conditions, conditionsDiffer := n.conditions(stored, phase, now)
	if len(labelChanges)+len(annotationChanges) == 0 && !conditionsDiffer {
		return nil
	}
	return map[string]any{
		"metadata": map[string]any{"uid": stored.UID, "resourceVersion": stored.ResourceVersion, "labels": labelChanges, "annotations": annotationChanges},
		"status":   map[string]any{"conditions": conditions},
	}
}

// changes returns the entries of a merge patch. An empty wanted value means absent.
func changes(stored, wanted map[string]string) map[string]*string {
	patch := map[string]*string{}
	for key, value := range wanted {
		if have, present := stored[key]; value == "" && present {
			patch[key] = nil
		} else if value != have {
			patch[key] = &value
		}
	}
	return patch
}

// conditions returns the whole list, other writers' entries included.
func (n Namespace) conditions(stored *corev1.Namespace, phase v1alpha1.Phase, now time.Time) (all []corev1.NamespaceCondition, differ bool) {
	var wanted []corev1.NamespaceCondition
	if phase != "" {
		wanted = append(wanted, n.onboarded(stored, phase))
	}
	for _, part := range n.Parts {
		wanted = append(wanted, part.Condition())
	}

	before := map[corev1.NamespaceConditionType]corev1.NamespaceCondition{}
	for _, c := range stored.Status.Conditions {
		if isPart(c) || c.Type == v1alpha1.ConditionOnboarded {
			before[c.Type] = c
		} else {
			all = append(all, c)
		}
	}
	differ = len(before) != len(wanted)
	for _, c := range wanted {
		old := before[c.Type]
		c.LastTransitionTime = old.LastTransitionTime
		if old.Status != c.Status {
			c.LastTransitionTime = metav1.NewTime(now)
		}
		differ = differ || old != c
		all = append(all, c)
	}
	return all, differ
}

func (n Namespace) onboarded(stored *corev1.Namespace, phase v1alpha1.Phase) corev1.NamespaceCondition {
	c := corev1.NamespaceCondition{Type: v1alpha1.ConditionOnboarded, Status: corev1.ConditionFalse, Reason: string(phase)}
	var unfinished []string
	for _, part := range n.Parts {
		if part.Phase == phase || phase == v1alpha1.PhaseRemoving {
			unfinished = append(unfinished, part.Component+": "+part.Message)
		}
	}
	switch {
	case phase == v1alpha1.PhaseActive:
		c.Status, c.Message = corev1.ConditionTrue, "Every part is Active"
	case stored.DeletionTimestamp != nil:
		c.Message = "The namespace is being deleted"
	case len(unfinished) == 0:
		c.Message = "No Component selects this namespace"
	case len(unfinished) == 1:
		c.Message = cause.Message(unfinished[0])
	default:
		c.Message = cause.Message(fmt.Sprintf("%s (and %d more)", unfinished[0], len(unfinished)-1))
	}
	return c
}

// Event is a Kubernetes Event to record.
type Event struct {
	Type, Reason, Message string
}

// Events returns one Event for each part that has failed, failed otherwise, or recovered.
func Events(before, after []marks.Part) []Event {
	var events []Event
	for _, part := range after {
		var old marks.Part
		if i := slices.IndexFunc(before, func(p marks.Part) bool { return p.Component == part.Component }); i >= 0 {
			old = before[i]
		}
		switch failed := old.Phase == v1alpha1.PhaseFailed; {
		case part.Phase == v1alpha1.PhaseFailed && (!failed || old.Message != part.Message):
			events = append(events, Event{corev1.EventTypeWarning, "PartFailed", "Component " + part.Component + ": " + part.Message})
		case part.Phase == v1alpha1.PhaseActive && failed:
			events = append(events, Event{corev1.EventTypeNormal, "PartRecovered", "Component " + part.Component + " is Active again"})
		}
	}
	return events
}
