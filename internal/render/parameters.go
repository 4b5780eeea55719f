package render

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)

type parameter struct {
	v1alpha1.Parameter
	pattern *regexp.Regexp
}

// checkName checks a name that expressions use after a dot, and adds it to those taken.
func checkName(name string, taken *[]string, path *field.Path) field.ErrorList {
	if slices.Contains(*taken, name) {
		return field.ErrorList{field.Duplicate(path, name)}
	}
	*taken = append(*taken, name)
	if !identifier.MatchString(name) {
		return field.ErrorList{field.Invalid(path, name, "must be letters, digits and underscores, a letter first, so that expressions can name it")}
	}
	return nil
}

func compileParameter(spec v1alpha1.Parameter, path *field.Path) (parameter, field.ErrorList) {
	p := parameter{Parameter: spec}
	var errs field.ErrorList
	if (p.Label == "") == (p.Annotation == "") {
		return p, field.ErrorList{field.Invalid(path, p.Name, "give exactly one of label and annotation")}
	}
	kind, key := p.source()
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		errs = append(errs, field.Invalid(path.Child(kind), key, problems[0]))
	}
	if !isInput(key) {
		errs = append(errs, field.Invalid(path.Child(kind), key, "a Component cannot read this key"))
	}
	if p.Pattern != "" {
		var err error
		if p.pattern, err = regexp.Compile(p.Pattern); err != nil {
			errs = append(errs, field.Invalid(path.Child("pattern"), p.Pattern, err.Error()))
		}
	}
	if p.Default != nil && !p.allows(*p.Default) {
		errs = append(errs, field.Invalid(path.Child("default"), *p.Default, "must be "+p.allowed()))
	}
	return p, errs
}

func (p parameter) source() (kind, key string) {
	if p.Label != "" {
		return "label", p.Label
	}
	return "annotation", p.Annotation
}

func (p parameter) lookup(ns Namespace) (string, bool) {
	set := ns.Annotations
	if p.Label != "" {
		set = ns.Labels
	}
	_, key := p.source()
	value, ok := set[key]
	return value, ok
}

func (p parameter) allows(value string) bool {
	return (len(p.Enum) == 0 || slices.Contains(p.Enum, value)) && (p.pattern == nil || p.pattern.MatchString(value))
}

func (p parameter) allowed() string {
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

// Params reads the namespace's parameters. Its error names every one that is missing or not allowed.
func (r *Revision) Params(ns Namespace) (map[string]string, error) {
	params := make(map[string]string, len(r.parameters))
	var problems []string
	for _, p := range r.parameters {
		kind, key := p.source()
		value, given := p.lookup(ns)
		switch {
		case !given && p.Default != nil:
			value = *p.Default
		case !given:
			problems = append(problems, fmt.Sprintf("parameter %s: the %s %s is missing; set it to %s", p.Name, kind, key, p.allowed()))
		case !p.allows(value):
			problems = append(problems, fmt.Sprintf("parameter %s: the %s %s is %q; it must be %s", p.Name, kind, key, brief(value), p.allowed()))
		}
		params[p.Name] = value
	}
	if len(problems) > 0 {
		return nil, cause.New(cause.InvalidParameter, errors.New(strings.Join(problems, "; ")))
	}
	return params, nil
}
