package render

import (
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// MaxRestrictedParameters lets a namespace claim all of two Components' at once: the admission policy checks 16 values a request.
const MaxRestrictedParameters = 8

var identifier = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_]{0,62}$`)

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

func checkRestricted(parameters []v1alpha1.Parameter) field.ErrorList {
	count := 0
	for i, p := range parameters {
		if p.Restricted {
			count++
		}
		if count > MaxRestrictedParameters {
			return field.ErrorList{field.Forbidden(specPath.Child("parameters").Index(i).Child("restricted"),
				fmt.Sprintf("a Component can have at most %d restricted parameters", MaxRestrictedParameters))}
		}
	}
	return nil
}

func compileParameter(spec v1alpha1.Parameter, path *field.Path) (nsmeta.Parameter, field.ErrorList) {
	p, patternErr := nsmeta.NewParameter(spec)
	var errs field.ErrorList
	if (p.Label == "") == (p.Annotation == "") {
		return p, field.ErrorList{field.Invalid(path, p.Name, "give exactly one of label and annotation")}
	}
	kind, key := p.Source()
	if problems := validation.IsQualifiedName(key); len(problems) > 0 {
		errs = append(errs, field.Invalid(path.Child(kind), key, problems[0]))
	}
	if !nsmeta.IsInput(key) {
		errs = append(errs, field.Invalid(path.Child(kind), key, "a Component cannot read this key"))
	}
	if patternErr != nil {
		errs = append(errs, field.Invalid(path.Child("pattern"), p.Pattern, patternErr.Error()))
	}
	if p.Default != nil && !p.Allows(*p.Default) {
		errs = append(errs, field.Invalid(path.Child("default"), *p.Default, "must be "+p.Allowed()))
	}
	return p, errs
}
