package offline

import (
	"errors"
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Comparison stands in for a cluster to which some files have been applied, and for the dry runs of others.
type Comparison struct{ base, head *estate }

// Compare renders both sides.
func Compare(base, head *manifests.Set, o Options) (Comparison, error) {
	before, baseErr := base.Inputs()
	after, headErr := head.Inputs()
	headFiles := o.files(head, after, before)
	placed := head.CheckPlaced(head.Revisions(), func(object manifests.Object) bool { return headFiles.namespaced(object.Ref().Kind) })
	if err := errors.Join(baseErr, headErr, placed); err != nil {
		return Comparison{}, err
	}
	earlier := o
	earlier.At = time.Now()
	applied := earlier.estate(base, o.files(base, before, after), nil)
	return Comparison{applied, o.estate(head, headFiles, applied)}, nil
}

// Components returns those of the base, as a server would have left them.
func (c Comparison) Components() map[string]*render.Component {
	for _, component := range c.base.components {
		id := component.Revision.ID
		component.Status = v1alpha1.ComponentStatus{Revision: id, StableRevision: id, StableSelector: component.Selector.String(), StableMatch: component.Match}
	}
	return maps.Clone(c.base.components)
}

// Namespaces returns each with the labels that it is to have, and the parts that the base has given it.
func (c Comparison) Namespaces() (all []*corev1.Namespace) {
	for _, name := range sets.List(sets.KeySet(c.base.namespaces).Union(sets.KeySet(c.head.namespaces))) {
		inputs, stays := c.head.namespaces[name]
		phase := v1alpha1.PhaseActive
		if !stays {
			inputs, phase = c.base.namespaces[name], v1alpha1.PhaseRemoving
		}
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, UID: types.UID(inputs.UID)}}
		var parts []nsmeta.Part
		for component, before := range c.base.components {
			if p := c.base.parts[queue.Key{Component: component, Namespace: name}]; p != nil {
				part := nsmeta.Part{Component: component, Phase: v1alpha1.PhaseActive, Hash: before.Revision.Hash(c.base.namespaces[name])}
				if p.err != nil {
					part.Phase, part.Reason = v1alpha1.PhaseFailed, cause.Reason(p.err)
				}
				parts, ns.Status.Conditions = append(parts, part), append(ns.Status.Conditions, part.Condition())
			}
		}
		ns.Status.Conditions = append(ns.Status.Conditions, corev1.NamespaceCondition{Type: v1alpha1.ConditionOnboarded})
		ns.Labels = labels.Merge(inputs.Labels, labels.Set{v1alpha1.LabelPhase: string(phase)})
		ns.Annotations = labels.Merge(inputs.Annotations, labels.Set{v1alpha1.AnnotationParts: nsmeta.EncodeHashes(parts)})
		all = append(all, ns)
	}
	return all
}
