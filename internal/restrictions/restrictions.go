// Package restrictions keeps the admission policy nsonboard-restricted cheap. The API server evaluates it once for each
// Component that its binding selects, and converts the whole Namespace each time. So the first Component with a
// restricted parameter carries the others' in its status, and a label takes those out of the binding.
//
// A Component without that label stands for itself, so nothing waits for the list, and losing its labels is safe.
package restrictions

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The policy lets a request through that passes its cost limit. So a list ends at maxListSize, of which an entry takes
// minEntrySize or more, and the next Component carries another.
const maxListSize, minEntrySize = 64 << 10, 128

// nothingToList is the label of a Component that has no restricted parameter.
const nothingToList = "none"

// Label has the policy read the Component, unless it has nothing to say or is listed as it is now.
func Label(c *v1alpha1.Component) {
	own := of(c)
	if c.Labels[v1alpha1.LabelListed] != digest(c, own) {
		delete(c.Labels, v1alpha1.LabelListed)
	}
	delete(c.Labels, v1alpha1.LabelRestricted)
	switch {
	case len(own) > 0:
		metav1.SetMetaDataLabel(&c.ObjectMeta, v1alpha1.LabelRestricted, "true")
	case len(c.Status.Restrictions) == 0:
		metav1.SetMetaDataLabel(&c.ObjectMeta, v1alpha1.LabelListed, nothingToList)
	}
}

// Step is one write of a Component's status, or else of its labels.
type Step struct {
	Stored, Changed *v1alpha1.Component
	Status          bool
}

// Next returns the next write, if one is due. Their order keeps every restriction in force throughout.
// An entry can move on to a later list, which must have it first. So of each sort of write, the last Component's is taken.
func Next(all []*v1alpha1.Component) *Step {
	all = slices.SortedFunc(slices.Values(all), func(a, b *v1alpha1.Component) int { return cmp.Compare(a.Name, b.Name) })
	lists, labels := plan(all)
	var unlist, start, amend, end, list *v1alpha1.Component
	for _, c := range all {
		label, listed := c.Labels[v1alpha1.LabelListed]
		switch has, wants := c.Status.Restrictions, lists[c.Name]; {
		case listed && label != labels[c.Name]:
			unlist = c
		case len(has) == 0 && len(wants) > 0:
			start = c
		case len(has) > 0 && len(wants) == 0:
			end = c
		case !equality.Semantic.DeepEqual(has, wants):
			amend = c
		case label != labels[c.Name]:
			list = c
		}
	}
	stored := cmp.Or(unlist, start, amend, end, list)
	if stored == nil {
		return nil
	}
	step := &Step{Stored: stored, Changed: stored.DeepCopy(), Status: stored != unlist && stored != list}
	switch stored {
	case unlist:
		delete(step.Changed.Labels, v1alpha1.LabelListed)
	case list:
		metav1.SetMetaDataLabel(&step.Changed.ObjectMeta, v1alpha1.LabelListed, labels[stored.Name])
	default:
		step.Changed.Status.Restrictions = lists[stored.Name]
	}
	return step
}

// plan returns each carrier's list, and each listed Component's label.
func plan(sorted []*v1alpha1.Component) (lists map[string][]v1alpha1.Restriction, labels map[string]string) {
	lists, labels = map[string][]v1alpha1.Restriction{}, map[string]string{}
	carrier, room := "", 0
	for _, c := range sorted {
		own := of(c)
		if len(own) == 0 && len(c.Status.Restrictions) == 0 && c.Labels[v1alpha1.LabelListed] == nothingToList {
			labels[c.Name] = nothingToList
		}
		// The finalizer keeps a carrier until another has its list.
		if len(own) == 0 || c.DeletionTimestamp != nil || !slices.Contains(c.Finalizers, v1alpha1.FinalizerCleanup) {
			continue
		}
		for _, r := range own {
			room -= max(len(text(r)), minEntrySize)
		}
		if room < 0 {
			carrier, room = c.Name, maxListSize
			continue
		}
		for _, r := range own {
			lists[carrier] = with(lists[carrier], r)
		}
		labels[c.Name] = digest(c, own)
	}
	return lists, labels
}

// with joins the entries of one parameter, so that a value takes one question to the authorizer.
func with(list []v1alpha1.Restriction, r v1alpha1.Restriction) []v1alpha1.Restriction {
	at := slices.IndexFunc(list, func(other v1alpha1.Restriction) bool {
		return other.Name == r.Name && other.Label == r.Label && other.Annotation == r.Annotation && ptr.Equal(other.Default, r.Default)
	})
	if at < 0 {
		at, list = len(list), append(list, v1alpha1.Restriction{
			Name: r.Name, Label: r.Label, Annotation: r.Annotation, Default: r.Default, ByLabel: map[string]map[string][]int32{},
		})
	}
	entry := &list[at]
	key, value := required(r.Components[0].NamespaceSelector)
	if entry.ByLabel[key] == nil {
		entry.ByLabel[key] = map[string][]int32{}
	}
	entry.ByLabel[key][value] = append(entry.ByLabel[key][value], int32(len(entry.Components))) //nolint:gosec // a list is short
	entry.Components = append(entry.Components, r.Components...)
	entry.SelectsBy = sets.List(sets.New(entry.SelectsBy...).Insert(r.SelectsBy...))
	return list
}

// required returns a label without which the selector matches nothing, if it has one.
func required(selector *metav1.LabelSelector) (key, value string) {
	if selector == nil || len(selector.MatchLabels) == 0 {
		return "", ""
	}
	key = sets.List(sets.KeySet(selector.MatchLabels))[0]
	return key, selector.MatchLabels[key]
}

func of(c *v1alpha1.Component) (own []v1alpha1.Restriction) {
	for _, p := range c.Spec.Parameters {
		if p.Restricted {
			own = append(own, v1alpha1.Restriction{
				Name: p.Name, Label: p.Label, Annotation: p.Annotation, Default: p.Default, SelectsBy: selectsBy(&c.Spec),
				Components: []v1alpha1.RestrictedComponent{{Name: c.Name, NamespaceSelector: c.Spec.NamespaceSelector, Match: c.Spec.Match}},
			})
		}
	}
	return own
}

func selectsBy(spec *v1alpha1.ComponentSpec) []string {
	selector := ptr.Deref(spec.NamespaceSelector, metav1.LabelSelector{})
	keys := sets.KeySet(selector.MatchLabels)
	for _, term := range selector.MatchExpressions {
		keys.Insert(term.Key)
	}
	if spec.Match != "" {
		keys.Insert("*")
	}
	return sets.List(keys)
}

// digest takes in the UID, since a backup brings the label back but not the list.
func digest(c *v1alpha1.Component, own []v1alpha1.Restriction) string {
	written := []byte(c.UID)
	for _, r := range own {
		written = append(written, text(r)...)
	}
	return fmt.Sprintf("%.8x", sha256.Sum256(written))
}

func text(r v1alpha1.Restriction) string {
	c := r.Components[0]
	return fmt.Sprintf("%q %t %v", []string{r.Name, r.Label, r.Annotation, ptr.Deref(r.Default, ""), c.Name, c.Match}, r.Default == nil, ptr.Deref(c.NamespaceSelector, metav1.LabelSelector{}))
}
