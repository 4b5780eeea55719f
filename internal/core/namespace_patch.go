package core

import (
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Marked reports whether a namespace bears anything that offboarding removes.
func Marked(ns *corev1.Namespace) bool {
	return ns.Labels[v1alpha1.LabelPhase] != "" || ns.Annotations[v1alpha1.AnnotationParts] != "" ||
		ns.Annotations[v1alpha1.AnnotationOnboardingID] != "" || slices.ContainsFunc(ns.Status.Conditions, isPart)
}

func isPart(c corev1.NamespaceCondition) bool {
	return strings.HasPrefix(string(c.Type), v1alpha1.ConditionPartPrefix)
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
func (ns *namespace) conditions(parts []nsmeta.Part, phase v1alpha1.Phase, now time.Time) (all []corev1.NamespaceCondition, differ bool) {
	var wanted []corev1.NamespaceCondition
	if phase != "" {
		wanted = append(wanted, ns.onboarded(parts, phase))
	}
	for _, part := range parts {
		wanted = append(wanted, part.Condition())
	}

	before := map[corev1.NamespaceConditionType]corev1.NamespaceCondition{}
	for _, c := range ns.stored.Status.Conditions {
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

func (ns *namespace) onboarded(parts []nsmeta.Part, phase v1alpha1.Phase) corev1.NamespaceCondition {
	c := corev1.NamespaceCondition{Type: v1alpha1.ConditionOnboarded, Status: corev1.ConditionFalse, Reason: string(phase)}
	var unfinished []string
	for _, part := range parts {
		if part.Phase == phase || phase == v1alpha1.PhaseRemoving || (phase == v1alpha1.PhasePending && part.Phase == v1alpha1.PhaseRemoving) {
			unfinished = append(unfinished, part.Component+": "+part.Message)
		}
	}
	switch {
	case phase == v1alpha1.PhaseActive:
		c.Status, c.Message = corev1.ConditionTrue, "Every part is Active"
	case ns.gone():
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
