// Package explain tells a tenant what Components read of a namespace, and why each is or is not for it.
package explain

import (
	"cmp"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/internal/summary"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Explanation is the output of `nsonboard explain`.
type Explanation struct {
	Namespace string `json:"namespace,omitempty"`
	// OptIn is the label selector by which a namespace opts in.
	OptIn      string       `json:"optIn"`
	Components []*Component `json:"components"`
}

// Component is what one reads. Applies and Why are about the Namespace, if there is one.
type Component struct {
	Name     string  `json:"name"`
	Selector string  `json:"selector,omitempty"`
	Match    string  `json:"match,omitempty"`
	Applies  *bool   `json:"applies,omitempty"`
	Why      string  `json:"why,omitempty"`
	Inputs   []Input `json:"inputs,omitempty"`
}

// Input is a label, an annotation, or an object in the namespace.
type Input struct {
	Kind string `json:"kind"`
	Key  string `json:"key"`
	// Allowed is set for a parameter, which is required unless it has a Default.
	Description string  `json:"description,omitempty"`
	Allowed     string  `json:"allowed,omitempty"`
	Default     *string `json:"default,omitempty"`
	Restricted  bool    `json:"restricted,omitempty"`
	// Value is the Namespace's. Wrong means that it is missing or not allowed.
	Value *string `json:"value,omitempty"`
	Wrong bool    `json:"wrong,omitempty"`
}

// Make explains a summary, for a namespace unless that is nil.
func Make(all summary.Summary, ns *corev1.Namespace) (*Explanation, error) {
	optIn, err := nsmeta.NewSelector(all.Selector, "")
	if err == nil {
		optIn, err = optIn.Excluding(all.Excluded)
	}
	if err != nil {
		return nil, fmt.Errorf("read the summary: %w", err)
	}
	e := &Explanation{OptIn: cmp.Or(all.Selector, v1alpha1.LabelEnabled+"=true"), Components: []*Component{}}
	for _, given := range all.Components {
		selector, err := nsmeta.ParseSelector(given.NamespaceSelector)
		c := &Component{Name: given.Name, Match: given.Match}
		if err == nil {
			c.Selector = selector.String()
			c.Inputs, err = inputsOf(given, selector, ns)
		}
		if err != nil {
			return nil, fmt.Errorf("read the summary of Component %s: %w", given.Name, err)
		}
		if e.Components = append(e.Components, c); ns != nil {
			applies, why := e.judge(optIn, nsmeta.Audience{Selector: selector, Match: given.Match}, nsmeta.InputsOf(ns))
			e.Namespace, c.Applies, c.Why = ns.Name, &applies, why
		}
	}
	return e, nil
}

func inputsOf(c summary.Component, selector labels.Selector, ns *corev1.Namespace) (inputs []Input, err error) {
	read := slices.Clone(c.Parameters)
	add := func(p v1alpha1.Parameter) {
		if !slices.ContainsFunc(read, func(other v1alpha1.Parameter) bool { return other.Label == p.Label && other.Annotation == p.Annotation }) {
			read = append(read, p)
		}
	}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		add(v1alpha1.Parameter{Label: r.Key()})
	}
	for _, key := range c.Labels {
		add(v1alpha1.Parameter{Label: key})
	}
	for _, key := range c.Annotations {
		add(v1alpha1.Parameter{Annotation: key})
	}
	for _, spec := range read {
		p, err := nsmeta.NewParameter(spec)
		if err != nil {
			return nil, err
		}
		input := Input{Description: p.Description, Default: p.Default, Restricted: p.Restricted}
		if input.Kind, input.Key = p.Source(); p.Name != "" {
			input.Allowed = p.Allowed()
		}
		if ns != nil {
			value, given := p.Lookup(ns.Labels, ns.Annotations)
			if input.Wrong = p.Name != "" && p.Default == nil; given {
				input.Value, input.Wrong = &value, !p.Allows(value)
			}
		}
		inputs = append(inputs, input)
	}
	for _, object := range c.Objects {
		inputs = append(inputs, Input{Kind: object.Kind, Key: object.Name})
	}
	return inputs, nil
}

func (e *Explanation) judge(optIn nsmeta.Selector, audience nsmeta.Audience, ns nsmeta.Inputs) (applies bool, why string) {
	requirements, _ := audience.Selector.Requirements()
	unmet := slices.DeleteFunc(slices.Clone(requirements), func(r labels.Requirement) bool { return r.Matches(labels.Set(ns.Labels)) })
	switch match := render.Match(audience.Match, ns); {
	case optIn.Reserved(ns.Name):
		return false, "the server excludes the namespace"
	case !optIn.Matches(ns.Labels):
		return false, "the namespace has not opted in, which takes " + e.OptIn
	case len(unmet) > 0:
		return false, "its labels do not match " + unmet.String()
	case match.Err != nil:
		return true, "its part fails, since " + match.Err.Error()
	case !match.Holds:
		return false, "the match is false: " + audience.Match
	case len(requirements) == 0 && audience.Match == "":
		return true, "it is for all that have opted in"
	default:
		return true, "the namespace meets " + condition(audience.Selector.String(), audience.Match)
	}
}

func condition(selector, match string) string {
	if selector != "" && match != "" {
		return selector + " and " + match
	}
	return selector + match
}
