package nsmeta

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Parameter is a parameter whose pattern is compiled.
type Parameter struct {
	v1alpha1.Parameter
	pattern *regexp.Regexp
}

// NewParameter fails only on a bad pattern.
func NewParameter(spec v1alpha1.Parameter) (p Parameter, err error) {
	p.Parameter = spec
	if spec.Pattern != "" {
		p.pattern, err = regexp.Compile(spec.Pattern)
	}
	return p, err
}

// Source says where the value is: in a "label" or an "annotation", and under which key.
func (p Parameter) Source() (kind, key string) {
	if p.Label != "" {
		return "label", p.Label
	}
	return "annotation", p.Annotation
}

// Lookup returns the value that a namespace gives, if it gives one.
func (p Parameter) Lookup(labels, annotations map[string]string) (value string, given bool) {
	if p.Label != "" {
		value, given = labels[p.Label]
	} else {
		value, given = annotations[p.Annotation]
	}
	return value, given
}

// Allows reports whether a value meets the enum and the pattern.
func (p Parameter) Allows(value string) bool {
	return (len(p.Enum) == 0 || slices.Contains(p.Enum, value)) && (p.pattern == nil || p.pattern.MatchString(value))
}

// Allowed describes the values that are allowed.
func (p Parameter) Allowed() string {
	var rules []string
	if len(p.Enum) > 0 {
		rules = append(rules, "one of "+strings.Join(p.Enum, ", "))
	}
	if p.Pattern != "" {
		rules = append(rules, "a match of "+p.Pattern)
	}
	if len(rules) == 0 {
		return "any text"
	}
	return strings.Join(rules, " and ")
}

func (p Parameter) advice() string {
	if p.Description == "" {
		return p.Allowed()
	}
	return p.Allowed() + " (" + p.Description + ")"
}

// ReadParameters returns a namespace's values by name. Its error names every one that is missing or not allowed.
func ReadParameters(parameters []Parameter, labels, annotations map[string]string) (map[string]string, error) {
	values := make(map[string]string, len(parameters))
	var problems []string
	for _, p := range parameters {
		kind, key := p.Source()
		value, given := p.Lookup(labels, annotations)
		switch {
		case !given && p.Default != nil:
			value = *p.Default
		case !given:
			problems = append(problems, fmt.Sprintf("parameter %s: the %s %s is missing; set it to %s", p.Name, kind, key, p.advice()))
		case !p.Allows(value):
			problems = append(problems, fmt.Sprintf("parameter %s: the %s %s is %q; it must be %s", p.Name, kind, key, cause.Brief(value), p.advice()))
		}
		values[p.Name] = value
	}
	if len(problems) > 0 {
		return nil, cause.New(v1alpha1.ReasonInvalidParameter, errors.New(strings.Join(problems, "; ")))
	}
	return values, nil
}
