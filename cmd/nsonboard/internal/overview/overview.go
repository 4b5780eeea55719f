// Package overview sums up how namespaces and Components stand.
package overview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Overview is the output of `nsonboard status`.
type Overview struct {
	// Summary counts the namespaces by phase.
	Summary    v1alpha1.NamespaceCounts `json:"summary"`
	Components []*Component             `json:"components"`
	Causes     []*Cause                 `json:"causes"`
	// Namespaces come worst first.
	Namespaces []Namespace `json:"namespaces"`

	// Budgets come worst first too. Notes say what could not be read.
	Budgets []Budget `json:"budgets,omitempty"`
	Notes   []string `json:"notes,omitempty"`
	// Unchecked names the Components whose inputs or objects --wait was not allowed to read.
	Unchecked []string `json:"-"`

	optIn nsmeta.Selector
	// tenantView means that the Components could not be read.
	tenantView bool
}

// Component sums up one Component's parts.
type Component struct {
	Name  string                   `json:"name"`
	Ready metav1.ConditionStatus   `json:"ready"`
	Parts v1alpha1.NamespaceCounts `json:"parts"`
	// UpToDate counts the parts that are Active, and not Outdated.
	UpToDate int    `json:"upToDate"`
	Revision string `json:"revision,omitempty"`
	// Rollout is the reason of the RolledOut condition.
	Rollout string `json:"rollout,omitempty"`
	Wave    int32  `json:"wave,omitempty"`
	Waves   int32  `json:"waves,omitempty"`
	// Alerts tell of what waits for a person.
	Alerts []Alert `json:"alerts,omitempty"`

	object   *v1alpha1.Component
	audience nsmeta.Audience
	// revision is nil if the spec is invalid.
	revision *render.Revision
	// stale means that its status misses a dependency which has come since.
	stale bool
}

// Alert is a Component's condition that needs attention.
type Alert struct {
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// Cause is one reason why parts fail or wait, with all the namespaces that have it.
type Cause struct {
	Phase      v1alpha1.Phase `json:"phase"`
	Component  string         `json:"component"`
	Reason     string         `json:"reason"`
	Message    string         `json:"message"`
	Namespaces []string       `json:"namespaces"`
}

// Namespace is one namespace with its parts.
type Namespace struct {
	Name  string         `json:"name"`
	Phase v1alpha1.Phase `json:"phase"`
	Since time.Time      `json:"since,omitzero"`
	Parts []Part         `json:"parts"`

	stored *corev1.Namespace
}

// Part is one Component's state in one namespace.
type Part struct {
	Component string         `json:"component"`
	Phase     v1alpha1.Phase `json:"phase"`
	Since     time.Time      `json:"since,omitzero"`
	Reason    string         `json:"reason"`
	Message   string         `json:"message"`
	Revision  string         `json:"revision,omitempty"`
	// Outdated means that a change has yet to reach the part: of the Component, of the namespace, or of what it reads.
	Outdated bool `json:"outdated,omitempty"`
	// Paused means that the namespace's annotation keeps nsonboard from repairing or updating it.
	Paused bool `json:"paused,omitempty"`
	// Objects are listed only for a single namespace.
	Objects []Object `json:"objects,omitempty"`

	hash nsmeta.Hash
}

func (p Part) altered() bool { return p.Reason == v1alpha1.ReasonAltered }

var worstFirst = []v1alpha1.Phase{v1alpha1.PhaseFailed, v1alpha1.PhasePending, v1alpha1.PhaseRemoving, v1alpha1.PhaseActive}

func byPhase(a, b v1alpha1.Phase) int {
	return slices.Index(worstFirst, a) - slices.Index(worstFirst, b)
}

// summarize leaves out the namespaces that have not opted in. If they are a chosen few, it leaves out the Components that serve none of them.
func summarize(optIn nsmeta.Selector, components []v1alpha1.Component, namespaces []*corev1.Namespace, chosen bool) *Overview {
	f := &Overview{Components: []*Component{}, Causes: []*Cause{}, Namespaces: []Namespace{}, optIn: optIn}
	names := map[string]bool{}
	for _, c := range components {
		names[c.Name] = true
	}
	for i := range components {
		f.Components = append(f.Components, componentOf(&components[i], names))
	}
	slices.SortFunc(f.Components, func(a, b *Component) int { return cmp.Compare(a.Name, b.Name) })
	for _, stored := range namespaces {
		if ns := f.namespaceOf(stored); ns.Phase != "" {
			f.Namespaces = append(f.Namespaces, ns)
			tally(&f.Summary, ns.Phase)
		}
	}
	slices.SortFunc(f.Namespaces, func(a, b Namespace) int { return cmp.Or(byPhase(a.Phase, b.Phase), cmp.Compare(a.Name, b.Name)) })
	f.Components = slices.DeleteFunc(f.Components, func(c *Component) bool { return chosen && c.Parts.Total == 0 })
	f.findCauses()
	return f
}

func tally(counts *v1alpha1.NamespaceCounts, phase v1alpha1.Phase) {
	counts.Total++
	switch phase {
	case v1alpha1.PhaseActive:
		counts.Active++
	case v1alpha1.PhaseFailed:
		counts.Failed++
	case v1alpha1.PhaseRemoving:
		counts.Removing++
	default:
		counts.Pending++
	}
}

func componentOf(object *v1alpha1.Component, names map[string]bool) *Component {
	c := &Component{Name: object.Name, Ready: metav1.ConditionUnknown, Revision: object.Status.Revision, object: object, revision: revisionOf(object)}
	var err error
	if c.audience, err = nsmeta.AudienceOf(&object.Spec); err != nil || object.DeletionTimestamp != nil { // Ready tells of the error
		c.audience.Selector = labels.Nothing()
	}
	ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
	c.stale = ready != nil && ready.Reason == v1alpha1.ReasonDependencyMissing && nsmeta.MissingDependencies(&object.Spec, names) == nil
	if progress := object.Status.Rollout; progress != nil {
		c.Wave, c.Waves = progress.Wave, progress.Waves
	}
	alert := func(condition *metav1.Condition) {
		c.Alerts = append(c.Alerts, Alert{condition.Reason, screen.Plain(condition.Message)})
	}
	if ready != nil && c.observed() {
		if c.Ready = ready.Status; c.Ready == metav1.ConditionFalse && ready.Reason != v1alpha1.ReasonDeleting {
			alert(ready)
		}
	}
	if rolledOut := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionRolledOut); rolledOut != nil && c.observed() {
		if c.Rollout = rolledOut.Reason; c.Rollout == v1alpha1.ReasonHalted || (c.Rollout == v1alpha1.ReasonSuspended && object.Spec.Suspend) {
			alert(rolledOut)
		}
	}
	if held := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionRemovalsHeld); held != nil && held.Status == metav1.ConditionTrue {
		alert(held)
	}
	c.Alerts = append(c.Alerts, failingRemovals(&object.Status)...)
	return c
}

// failingRemovals tells of the first owed removal that fails. Its namespace may be gone, and so shows nowhere else.
func failingRemovals(status *v1alpha1.ComponentStatus) []Alert {
	if status.RemovalsOwed == nil {
		return nil
	}
	for _, owed := range status.RemovalsOwed.Sample {
		if at := slices.IndexFunc(status.Failures, func(f v1alpha1.Failure) bool { return f.Namespace == owed.Namespace }); at >= 0 {
			return []Alert{{"RemovalsOwed", screen.Plain(fmt.Sprintf(
				"It owes %s. That of %s fails: %s. To give it up, delete the ConfigMap %s in the server's namespace.",
				screen.Count(int(status.RemovalsOwed.Count), "removal"), owed.Namespace, status.Failures[at].Message, owed.Record))}}
		}
	}
	return nil
}

func (c *Component) loaded() *render.Component {
	return &render.Component{Component: c.object, Revision: c.revision, Audience: c.audience}
}

// observed reports whether the status is about the latest spec.
func (c *Component) observed() bool {
	return c.object.Status.ObservedGeneration == c.object.Generation && !c.stale
}

func (f *Overview) component(name string) *Component {
	if at, found := slices.BinarySearchFunc(f.Components, name, func(c *Component, name string) int { return cmp.Compare(c.Name, name) }); found {
		return f.Components[at]
	}
	return nil
}

func (f *Overview) namespaceOf(stored *corev1.Namespace) Namespace {
	ns := Namespace{Name: stored.Name, Phase: v1alpha1.Phase(stored.Labels[v1alpha1.LabelPhase]), Parts: []Part{}, stored: stored}
	if !slices.Contains(worstFirst, ns.Phase) {
		// It may have opted in while nsonboard was down.
		if ns.Phase = v1alpha1.PhasePending; !f.optIn.Enabled(stored.Name, stored.Labels) {
			return Namespace{}
		}
	}
	for _, condition := range stored.Status.Conditions {
		if condition.Type == v1alpha1.ConditionOnboarded {
			ns.Since = condition.LastTransitionTime.UTC()
		}
	}
	for _, p := range nsmeta.Parts(stored) {
		part := Part{Component: p.Component, Phase: p.Phase, Since: p.Since.UTC(), Reason: screen.Plain(p.Reason), Message: screen.Plain(p.Message), hash: p.Hash}
		if p.Hash != nsmeta.Removal {
			part.Revision = screen.Plain(p.Hash.Revision)
		}
		ns.Parts = append(ns.Parts, part)
	}
	for _, c := range f.Components {
		c.count(&ns)
	}
	for i, p := range ns.Parts {
		ns.Parts[i].Paused = nsmeta.Lists(stored.Annotations[v1alpha1.AnnotationPaused], p.Component)
	}
	slices.SortFunc(ns.Parts, func(a, b Part) int { return cmp.Compare(a.Component, b.Component) })
	return ns
}

// count takes in a namespace's part. The server writes none while its first run is under way, so that one is added.
func (c *Component) count(ns *Namespace) {
	selected := ns.Phase != v1alpha1.PhaseRemoving && render.Includes(c.audience, nsmeta.InputsOf(ns.stored))
	part := ns.part(c.Name)
	switch {
	case part == nil && !selected:
		return
	case part == nil:
		reason, message := v1alpha1.ReasonOutstanding, "Its work is not done yet"
		if s := &c.object.Status; s.Rollout != nil && (s.StableRevision == "" || s.StableSelector != s.Rollout.Selector || s.StableMatch != s.Rollout.Match) {
			reason, message = v1alpha1.ReasonWaitingForWave, "Waiting for its wave of the rollout"
		}
		ns.Parts = append(ns.Parts, Part{Component: c.Name, Phase: v1alpha1.PhasePending, Reason: reason, Message: message})
		part = &ns.Parts[len(ns.Parts)-1]
	case selected:
		part.Outdated = !c.observed() || (part.Revision != "" && part.Revision != c.Revision) || c.awaitsInput(ns, part)
	default:
		part.Outdated = part.Phase != v1alpha1.PhaseRemoving && part.Revision != ""
	}
	if tally(&c.Parts, part.Phase); part.Phase == v1alpha1.PhaseActive && !part.Outdated {
		c.UpToDate++
	}
}

func (ns *Namespace) part(component string) *Part {
	if at := slices.IndexFunc(ns.Parts, func(p Part) bool { return p.Component == component }); at >= 0 {
		return &ns.Parts[at]
	}
	return nil
}

// findCauses groups the parts whose messages differ only in the namespace's name. Work under way has no cause to show.
func (f *Overview) findCauses() {
	known := map[string]*Cause{}
	for _, ns := range f.Namespaces {
		for _, p := range ns.Parts {
			switch c := f.component(p.Component); {
			case c != nil && c.object.Spec.Suspend && p.Phase == v1alpha1.PhaseActive:
				p.Reason, p.Message = v1alpha1.ReasonSuspended, "The Component is suspended, so nothing is repaired or updated"
			case p.Paused && p.Phase != v1alpha1.PhaseFailed && p.Reason != v1alpha1.ReasonPaused:
				p.Reason, p.Message = v1alpha1.ReasonPaused, "Paused by the annotation "+v1alpha1.AnnotationPaused+", so nothing is repaired or updated"
			case (p.Phase == v1alpha1.PhaseActive && !p.altered()) || (p.Phase == v1alpha1.PhaseRemoving && p.Reason != v1alpha1.ReasonLeftOver),
				p.Reason == v1alpha1.ReasonOutstanding, p.Reason == v1alpha1.ReasonWaitingForWave, p.Reason == v1alpha1.ReasonRemovalDelayed:
				continue
			}
			generic := screen.Generic(p.Message, ns.Name)
			key := strings.Join([]string{p.Component, p.Reason, cause.WithoutIDs(generic)}, "\n")
			if found := known[key]; found != nil {
				found.Message, found.Namespaces = generic, append(found.Namespaces, ns.Name)
				continue
			}
			known[key] = &Cause{Phase: p.Phase, Component: p.Component, Reason: p.Reason, Message: p.Message, Namespaces: []string{ns.Name}}
			f.Causes = append(f.Causes, known[key])
		}
	}
	slices.SortStableFunc(f.Causes, func(a, b *Cause) int {
		return cmp.Or(byPhase(a.Phase, b.Phase), len(b.Namespaces)-len(a.Namespaces), cmp.Compare(a.Component, b.Component))
	})
}
