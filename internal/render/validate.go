package render

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Component is a checked Component, with its latest revision.
type Component struct {
	*v1alpha1.Component
	Revision *Revision
	nsmeta.Audience
}

// Warnings adds to the revision's those about the other fields.
func (c *Component) Warnings() []Warning {
	warnings := c.Revision.Warnings()
	if c.Revision.Budgeted && !c.Spec.HoldPods {
		warnings = append(warnings, Warning{specPath.Child("holdPods"), "without it, a new namespace can start pods before it has its quota, and so past the budget"})
	}
	selected, _ := c.Selector.Requirements()
	matched, _ := (&Revision{used: map[string]bool{}}).Keys(c.Spec.Match)
	for _, p := range c.Spec.Parameters {
		if c.Revision.Budgeted && (slices.Contains(matched, p.Label) || slices.ContainsFunc(selected, func(r labels.Requirement) bool { return r.Key() == p.Label })) {
			warnings = append(warnings, Warning{budgetPath, "a tenant who takes off the label " + p.Label + " may leave this Component, and then has no limit; select every namespace, so that one without it fails"})
		}
	}
	return warnings
}

// Check validates and compiles one Component. CheckAmong sees to what involves the others.
func Check(c *v1alpha1.Component) (*Component, field.ErrorList) { return check(c, true) }

// Load is Check for a Component that is stored. That must open whatever admission has let in, so a
// name in the likes of params.?name may be one that the spec does not declare.
func Load(c *v1alpha1.Component) (*Component, field.ErrorList) { return check(c, false) }

func check(c *v1alpha1.Component, strict bool) (*Component, field.ErrorList) {
	spec := &c.Spec
	revision, errs := compile(spec, strict)
	errs = append(checkWith(validation.IsDNS1123Label, c.Name, field.NewPath("metadata", "name")), errs...)

	audience, err := nsmeta.AudienceOf(spec)
	if err != nil {
		errs = append(errs, field.Invalid(specPath.Child("namespaceSelector"), field.OmitValueType{}, err.Error()))
	}
	if spec.Match != "" {
		if _, err := compileMatch(spec.Match); err != nil {
			errs = append(errs, field.Invalid(specPath.Child("match"), cause.Brief(spec.Match), err.Error()))
		}
	}
	errs = slices.Concat(errs,
		checkEnum(spec.RemovalPolicy, specPath.Child("removalPolicy"), v1alpha1.RemovalDelete, v1alpha1.RemovalOrphan),
		checkEnum(spec.WatchScope, specPath.Child("watchScope"), v1alpha1.WatchCluster, v1alpha1.WatchNamespace),
		checkWho(spec), checkRollout(spec.Rollout, specPath.Child("rollout")))
	for i, name := range spec.DependsOn {
		errs = append(errs, checkWith(validation.IsDNS1123Label, name, specPath.Child("dependsOn").Index(i))...)
	}
	if revision != nil && spec.WatchScope == v1alpha1.WatchNamespace {
		for _, res := range revision.resources {
			if res.namespace != "" && res.namespace != "${ns.name}" {
				errs = append(errs, field.Forbidden(res.path.Child("manifest", "metadata", "namespace"),
					"with watchScope: Namespace, objects stay in the onboarded namespace"))
			}
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	return &Component{Component: c, Revision: revision, Audience: audience}, nil
}

func checkEnum[T ~string](value T, path *field.Path, allowed ...T) field.ErrorList {
	if value != "" && !slices.Contains(allowed, value) {
		return field.ErrorList{field.NotSupported(path, value, allowed)}
	}
	return nil
}

// checkWho checks the fields that say who does the work.
func checkWho(spec *v1alpha1.ComponentSpec) field.ErrorList {
	var errs field.ErrorList
	if ref := spec.ServiceAccountRef; ref != nil {
		errs = slices.Concat(
			checkWith(validation.IsDNS1123Label, ref.Namespace, specPath.Child("serviceAccountRef", "namespace")),
			checkWith(validation.IsDNS1123Subdomain, ref.Name, specPath.Child("serviceAccountRef", "name")))
	}
	hasWork := len(spec.Resources) > 0 || len(spec.Hooks) > 0
	switch {
	case spec.External && (hasWork || spec.ServiceAccountRef != nil || spec.WatchScope == v1alpha1.WatchNamespace):
		errs = append(errs, field.Forbidden(specPath.Child("external"),
			"another program does the work, so give no resources, hooks, serviceAccountRef or watchScope"))
	case spec.External && len(spec.Lookups) > 0:
		errs = append(errs, field.Forbidden(specPath.Child("lookups"), "only resources read them, and an external Component has none"))
	case spec.External && len(spec.Variables) > 0:
		errs = append(errs, field.Forbidden(specPath.Child("variables"), "only resources read them, and an external Component has none"))
	case !spec.External && !hasWork:
		errs = append(errs, field.Required(specPath.Child("resources"), "give resources or hooks, or set external: true"))
	}
	return errs
}

func checkRollout(rollout *v1alpha1.Rollout, path *field.Path) field.ErrorList {
	if rollout == nil {
		return nil
	}
	errs := checkAmount(rollout.MaxRemovals, 0, path.Child("maxRemovals"))
	for i, wave := range rollout.Waves {
		at := path.Child("waves").Index(i)
		errs = append(errs, checkAmount(wave.Size, 1, at.Child("size"))...)
		if _, err := nsmeta.ParseSelector(wave.Selector); err != nil {
			errs = append(errs, field.Invalid(at.Child("selector"), field.OmitValueType{}, err.Error()))
		}
		if wave.Size == nil && wave.Selector == nil {
			errs = append(errs, field.Required(at, "give a size, a selector or both"))
		}
	}
	return errs
}

func checkAmount(amount *intstr.IntOrString, least int, path *field.Path) field.ErrorList {
	if amount == nil {
		return nil
	}
	value, err := intstr.GetScaledValueFromIntOrPercent(amount, 100, true)
	if err != nil || value < least || (amount.Type == intstr.String && value > 100) {
		return field.ErrorList{field.Invalid(path, amount.String(), fmt.Sprintf("must be a number from %d, or a share from %d%% to 100%%", least, least))}
	}
	return nil
}
