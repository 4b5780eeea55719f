package nsmeta

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Audience says which of the namespaces that have opted in a Component is for.
type Audience struct {
	Selector labels.Selector
	// Match is spec.match, or empty.
	Match string
}

// AudienceOf fails on a selector that is invalid.
func AudienceOf(spec *v1alpha1.ComponentSpec) (Audience, error) {
	selector, err := ParseSelector(spec.NamespaceSelector)
	return Audience{selector, spec.Match}, err
}

// MatchResult is what a spec.match gives for one namespace.
type MatchResult struct {
	Holds bool
	Err   error
}

// Match is a spec.match to evaluate for a namespace, and then its result.
type Match struct {
	Expression string
	Namespace  Inputs
	MatchResult
}

// NeedsMatch reports whether it takes the result of Match to tell if a namespace is included.
func (a Audience) NeedsMatch(set labels.Set) bool { return a.Match != "" && a.Selector.Matches(set) }

// Includes is the one rule of membership. A match that fails includes the namespace, so that it removes nothing.
func (a Audience) Includes(set labels.Set, match MatchResult) bool {
	return a.Selector.Matches(set) && (a.Match == "" || match.Holds || match.Err != nil)
}

// ParseSelector converts a selector of namespaces, where none means all.
func ParseSelector(given *metav1.LabelSelector) (labels.Selector, error) {
	if given == nil {
		return labels.Everything(), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return nil, err
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if !IsInput(r.Key()) {
			return nil, fmt.Errorf("the label %s follows from the parts, so it cannot choose them", r.Key())
		}
	}
	return selector, nil
}
