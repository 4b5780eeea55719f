package nsmeta

import (
	"cmp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Hash identifies what a part's work was done for.
type Hash struct {
	Revision string
	Inputs   string
}

// Removal is the Hash of the work that takes a part away.
var Removal = Hash{Revision: "removal", Inputs: "removal"}

func (h Hash) String() string { return h.Revision + "." + h.Inputs }

// Unmatched stands for the Inputs of a namespace for which spec.match fails.
const Unmatched = "unmatched"

// Predates reports whether the work was for the same revision, but for other labels or annotations.
func (h Hash) Predates(current Hash) bool {
	return h.Revision == current.Revision && h.Inputs != current.Inputs && h.Inputs != Unmatched
}

// Part is one Component's state in one namespace.
type Part struct {
	Component string
	Phase     v1alpha1.Phase
	Reason    string
	Message   string
	Hash      Hash
	// RegressedFrom is set on a part that began to fail during a staged
	// rollout, to a hash of the revision and the selector that were stable then.
	RegressedFrom string
	Since         time.Time
}

// Parts reads a namespace's parts, in order of component.
func Parts(ns *corev1.Namespace) []Part {
	recorded := RecordedHashes(ns)
	var parts []Part
	for _, c := range ns.Status.Conditions {
		component, ok := strings.CutPrefix(string(c.Type), v1alpha1.ConditionPartPrefix)
		if !ok {
			continue
		}
		fields := append(strings.Split(recorded[component], "."), "", "")
		hash := Hash{Revision: fields[0], Inputs: fields[1]}
		parts = append(parts, Part{
			Component: component, Phase: phaseOf(c, hash), Reason: c.Reason, Message: c.Message,
			Hash: hash, RegressedFrom: fields[2], Since: c.LastTransitionTime.Time,
		})
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.Component, b.Component) })
	return parts
}

// RecordedHashes reads the parts annotation, by Component. It outlasts a restore, as the conditions do not.
func RecordedHashes(ns *corev1.Namespace) map[string]string {
	hashes := map[string]string{}
	for entry := range strings.SplitSeq(ns.Annotations[v1alpha1.AnnotationParts], ",") {
		if component, hash, ok := strings.Cut(entry, "="); ok {
			hashes[component] = hash
		}
	}
	return hashes
}

// PartOf returns a Component's part, which has no Phase if the namespace is nil or has none.
func PartOf(ns *corev1.Namespace, component string) Part {
	if ns != nil {
		for _, p := range Parts(ns) {
			if p.Component == component {
				return p
			}
		}
	}
	return Part{}
}

// Leaving reports whether the part's removal is under way, held or failing.
func (p Part) Leaving() bool {
	return p.Phase == v1alpha1.PhaseRemoving || (p.Phase == v1alpha1.PhaseFailed && p.Hash == Removal)
}

// Provides reports whether the part has all that it should. It may have more, which keeps it from being Active.
func (p Part) Provides() bool {
	return p.Phase == v1alpha1.PhaseActive || (p.Phase == v1alpha1.PhasePending && HasTooMuch(p.Reason))
}

// HasTooMuch reports whether a part's reason says that it has something which is yet to be taken away.
func HasTooMuch(reason string) bool {
	return reason == v1alpha1.ReasonRemovalDelayed || reason == v1alpha1.ReasonRemovalHeld || reason == v1alpha1.ReasonLeftOver
}

func phaseOf(c corev1.NamespaceCondition, hash Hash) v1alpha1.Phase {
	switch {
	case c.Status == corev1.ConditionTrue:
		return v1alpha1.PhaseActive
	case c.Status == corev1.ConditionFalse:
		return v1alpha1.PhaseFailed
	case c.Reason == v1alpha1.ReasonRemoving || (HasTooMuch(c.Reason) && hash == Removal):
		return v1alpha1.PhaseRemoving
	default:
		return v1alpha1.PhasePending
	}
}

// Condition returns the part as it is stored.
func (p Part) Condition() corev1.NamespaceCondition {
	status := corev1.ConditionUnknown
	switch p.Phase {
	case v1alpha1.PhaseActive:
		status = corev1.ConditionTrue
	case v1alpha1.PhaseFailed:
		status = corev1.ConditionFalse
	case v1alpha1.PhasePending, v1alpha1.PhaseRemoving:
	}
	return corev1.NamespaceCondition{
		Type: corev1.NamespaceConditionType(v1alpha1.ConditionPartPrefix + p.Component), Status: status,
		Reason: p.Reason, Message: p.Message, LastTransitionTime: metav1.NewTime(p.Since),
	}
}

// EncodeHashes returns the value of the parts annotation:
// component=revision.inputs[.regressedFrom], with commas between.
func EncodeHashes(parts []Part) string {
	var entries []string
	for _, p := range parts {
		if p.Hash == (Hash{}) {
			continue
		}
		entry := p.Component + "=" + p.Hash.String()
		if p.RegressedFrom != "" {
			entry += "." + p.RegressedFrom
		}
		entries = append(entries, entry)
	}
	return strings.Join(entries, ",")
}

// Phase derives a namespace's phase from its parts. One that has opted out is
// Removing until its last part is gone, and then has no phase.
func Phase(enabled bool, parts []Part) v1alpha1.Phase {
	has := func(phase v1alpha1.Phase) bool {
		return slices.ContainsFunc(parts, func(p Part) bool { return p.Phase == phase })
	}
	switch {
	case !enabled && len(parts) == 0:
		return ""
	case !enabled:
		return v1alpha1.PhaseRemoving
	case has(v1alpha1.PhaseFailed):
		return v1alpha1.PhaseFailed
	case has(v1alpha1.PhasePending) || has(v1alpha1.PhaseRemoving) || !has(v1alpha1.PhaseActive):
		return v1alpha1.PhasePending
	default:
		return v1alpha1.PhaseActive
	}
}

// GateHolds reports whether a value of the gate label keeps a tenant's pods out.
func GateHolds(gate string) bool {
	return gate == v1alpha1.GateClosed || gate == v1alpha1.GateRestoring
}
