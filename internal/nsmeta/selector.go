// Package nsmeta reads a Namespace's labels, annotations and conditions: the opt-in, the
// parameters, the stamps, the parts and the phase. It links no CEL, so a subscriber can use it.
package nsmeta

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Selector decides which namespaces have opted in.
type Selector struct {
	ownNamespace string
	excluded     *exclusion
	custom       *metav1.LabelSelector
	matcher      labels.Selector
}

// NewSelector parses --selector. An empty one means the enabled label. It excludes DefaultExclude.
func NewSelector(expression, ownNamespace string) (Selector, error) {
	s := Selector{ownNamespace: ownNamespace, excluded: newExclusion(ownNamespace, DefaultExclude)}
	if strings.TrimSpace(expression) == "" {
		return s, nil
	}
	var err error
	if s.matcher, err = labels.Parse(expression); err != nil {
		return s, fmt.Errorf("selector %q: %w", expression, err)
	}
	if s.custom, err = asLabelSelector(s.matcher); err != nil {
		return s, fmt.Errorf("selector %q: %w", expression, err)
	}
	// Every namespace has this label, but one with generateName gets it only after the webhook, and must not slip by.
	if s.matcher.String() == corev1.LabelMetadataName {
		s.matcher, s.custom = labels.Everything(), &metav1.LabelSelector{}
	}
	return s, nil
}

// asLabelSelector also takes "!=", which metav1.ParseToLabelSelector refuses.
func asLabelSelector(selector labels.Selector) (*metav1.LabelSelector, error) {
	operators := map[string]metav1.LabelSelectorOperator{
		"=": metav1.LabelSelectorOpIn, "==": metav1.LabelSelectorOpIn, "in": metav1.LabelSelectorOpIn,
		"!=": metav1.LabelSelectorOpNotIn, "notin": metav1.LabelSelectorOpNotIn,
		"exists": metav1.LabelSelectorOpExists, "!": metav1.LabelSelectorOpDoesNotExist,
	}
	requirements, _ := selector.Requirements()
	out := &metav1.LabelSelector{}
	for _, r := range requirements {
		operator, ok := operators[string(r.Operator())]
		if !ok {
			return nil, fmt.Errorf("a webhook's selector cannot compare numbers, as %q does", r.String())
		}
		if IsDerivedLabel(r.Key()) {
			return nil, fmt.Errorf("the label %s follows from onboarding, so it cannot decide it", r.Key())
		}
		out.MatchExpressions = append(out.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: r.Key(), Operator: operator, Values: r.ValuesUnsorted()})
	}
	return out, nil
}

// String returns the --selector, which is empty for the enabled label.
func (s Selector) String() string {
	if s.matcher == nil {
		return ""
	}
	return cmp.Or(s.matcher.String(), corev1.LabelMetadataName)
}

// IsCustom reports whether --selector replaces the enabled label.
func (s Selector) IsCustom() bool { return s.custom != nil }

// Enabled reports whether a namespace has opted in, and is not excluded.
func (s Selector) Enabled(name string, set map[string]string) bool {
	return s.Matches(set) && !s.Reserved(name)
}

// Matches reports whether the labels opt a namespace in. An enabled label that is
// neither true nor false changes nothing, so then the phase label answers.
func (s Selector) Matches(set map[string]string) bool {
	switch {
	case s.matcher != nil:
		return s.matcher.Matches(labels.Set(set))
	case s.Unclear(set):
		phase, marked := set[v1alpha1.LabelPhase]
		return marked && phase != string(v1alpha1.PhaseRemoving)
	default:
		return strings.EqualFold(set[v1alpha1.LabelEnabled], "true")
	}
}

// Unclear reports whether the enabled label is in use and is neither true nor false.
func (s Selector) Unclear(set map[string]string) bool {
	value, present := set[v1alpha1.LabelEnabled]
	return s.matcher == nil && present && !strings.EqualFold(value, "true") && !strings.EqualFold(value, "false")
}

// ObjectSelector returns the selector of the namespaces that the webhook must see.
func (s Selector) ObjectSelector() *metav1.LabelSelector {
	if s.custom != nil {
		return s.custom
	}
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: v1alpha1.LabelEnabled, Operator: metav1.LabelSelectorOpExists},
	}}
}

// Example returns labels that opt a namespace in, for a dry run.
func (s Selector) Example() map[string]string {
	set := map[string]string{}
	for _, r := range s.ObjectSelector().MatchExpressions {
		if r.Operator == metav1.LabelSelectorOpIn {
			set[r.Key] = r.Values[0]
		} else if r.Operator == metav1.LabelSelectorOpExists && set[r.Key] == "" {
			set[r.Key] = "true"
		}
	}
	return set
}

// IsDerivedLabel reports whether nsonboard sets the label from the parts.
func IsDerivedLabel(key string) bool {
	return key == v1alpha1.LabelPhase || key == v1alpha1.LabelGate
}

// Lists reports whether the value of the paused or retry annotation covers a component.
func Lists(value, component string) bool {
	if value == "" {
		return false
	}
	names := strings.Fields(strings.ReplaceAll(value, ",", " "))
	return slices.Contains(names, "*") || slices.Contains(names, component)
}
