// Package render checks Components and turns them into a namespace's objects. It does no I/O.
package render

import (
	"crypto/x509"
	"encoding/json"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// MaxHookTimeout is the longest that one call to a hook may take.
const MaxHookTimeout = 30 * time.Second

var specPath = field.NewPath("spec")

// Revision is the compiled form of the fields that decide what a namespace gets.
type Revision struct {
	nsmeta.Revision
	// Spec holds those fields alone. The others take effect everywhere at once.
	Spec v1alpha1.ComponentSpec

	Lookups []Lookup
	// ReadsTime is set if it calls expired, and ReadsHooks if it reads a hook's output.
	ReadsTime, ReadsHooks bool

	used      map[string]bool
	variables []variable
	budget    *compiledBudget
	resources []*resource
}

// Compile checks and compiles a stored spec's parameters, lookups, variables, budget, hooks and resources.
func Compile(spec *v1alpha1.ComponentSpec) (*Revision, field.ErrorList) { return compile(spec, false) }

func compile(spec *v1alpha1.ComponentSpec, strict bool) (*Revision, field.ErrorList) {
	r := &Revision{Spec: *(&v1alpha1.ComponentSpec{
		DependsOn: spec.DependsOn, External: spec.External,
		Parameters: spec.Parameters, Lookups: spec.Lookups, Variables: spec.Variables, Budget: spec.Budget, Resources: spec.Resources, Hooks: spec.Hooks,
	}).DeepCopy()}
	names := scope{used: map[string]bool{}, lookedUp: map[string]bool{}, paths: new([][]string), strict: strict}
	errs := checkRestricted(r.Spec.Parameters)

	for i, given := range r.Spec.Parameters {
		path := specPath.Child("parameters").Index(i)
		p, problems := compileParameter(given, path)
		errs = slices.Concat(errs, checkName(given.Name, &names.params, path.Child("name")), problems)
		r.Parameters = append(r.Parameters, p)
	}
	errs = append(errs, r.compileData(&names)...) // before the hooks, which it cannot read
	for i, hook := range r.Spec.Hooks {
		errs = append(errs, checkHook(hook, &names.hooks, specPath.Child("hooks").Index(i))...)
	}
	for i := range r.Spec.Resources {
		compiled, problems := compileResource(&r.Spec.Resources[i], names, specPath.Child("resources").Index(i))
		errs = append(errs, problems...)
		if compiled != nil {
			errs = append(errs, compiled.checkDistinct(r.resources)...)
			r.resources = append(r.resources, compiled)
		}
	}
	if r.Budgeted = spec.Budget != nil; r.Budgeted && len(errs) == 0 {
		errs = r.checkQuotas()
	}
	if len(errs) > 0 {
		return nil, errs
	}

	encoded, err := json.Marshal(r.Spec)
	if err != nil {
		return nil, field.ErrorList{field.InternalError(specPath, err)}
	}
	r.ID, r.DependsOn, r.External = nsmeta.Digest(encoded)[:10], r.Spec.DependsOn, spec.External
	for i := range r.Lookups {
		r.Lookups[i].takeFields(*names.paths)
	}
	r.used, r.ReadsTime, r.ReadsHooks = names.used, names.used[varClock], names.used[varHooks]
	r.ReadsData = r.ReadsTime || len(r.Lookups)+len(r.Sources()) > 0
	// An external subscriber may read anything.
	r.ReadsLabels = names.used[varLabels] || spec.External
	r.ReadsAnnotations = names.used[varAnnotations] || spec.External
	return r, nil
}

// compileData compiles the lookups, the variables and the budget, each of which may read those before it.
func (r *Revision) compileData(names *scope) (errs field.ErrorList) {
	from := origins{}
	var problems field.ErrorList
	for i, given := range r.Spec.Lookups {
		path, name := specPath.Child("lookups").Index(i), varLookups+"."+given.Name
		var l Lookup
		from[name] = from.trace(*names, func(s scope) { l, problems = compileLookup(given, s, path) })
		errs = slices.Concat(errs, checkName(given.Name, &names.lookups, path.Child("name")), problems)
		if r.Lookups = append(r.Lookups, l); l.Own {
			from[name].Insert(ownObject)
		} else {
			names.lookedUp[varLookups], names.lookedUp[name] = true, true
		}
	}
	for i, given := range r.Spec.Variables {
		path, name := specPath.Child("variables").Index(i), varVars+"."+given.Name
		var v variable
		from[name] = from.trace(*names, func(s scope) { v, problems = compileVariable(&r.Spec.Variables[i], s, path) })
		errs = slices.Concat(errs, checkName(given.Name, &names.vars, path.Child("name")), problems)
		if r.variables = append(r.variables, v); from[name].Has(usedLookups) {
			names.lookedUp[varVars], names.lookedUp[name] = true, true
		}
	}
	if r.Spec.Budget == nil {
		return errs
	}
	if r.budget, problems = compileBudget(r.Spec.Budget, *names, from); len(problems) == 0 {
		for i, l := range r.Lookups {
			r.Lookups[i].InBudget = r.budget.groupReads.Union(r.budget.hardReads).Has(varLookups + "." + l.spec.Name)
		}
	}
	return append(errs, problems...)
}

func checkHook(hook v1alpha1.Hook, taken *[]string, path *field.Path) field.ErrorList {
	var errs field.ErrorList
	if slices.Contains(*taken, hook.Name) {
		errs = append(errs, field.Duplicate(path.Child("name"), hook.Name))
	}
	*taken = append(*taken, hook.Name)
	errs = append(errs, checkWith(validation.IsDNS1123Label, hook.Name, path.Child("name"))...)
	errs = append(errs, checkWith(validation.IsDNS1123Subdomain, hook.SecretRef.Name, path.Child("secretRef", "name"))...)

	switch address, err := url.Parse(hook.URL); {
	case strings.Contains(hook.URL, "${"):
		errs = append(errs, field.Invalid(path.Child("url"), hook.URL, "takes no expressions: the namespace and its parameters are in the call's body"))
	case err != nil || address.Scheme != "https" || address.Hostname() == "":
		errs = append(errs, field.Invalid(path.Child("url"), hook.URL, "must be an https:// address"))
	case address.User != nil:
		errs = append(errs, field.Forbidden(path.Child("url"), "must hold no user or password: calls are signed with secretRef"))
	}
	if hook.CABundle != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(hook.CABundle)) {
		errs = append(errs, field.Invalid(path.Child("caBundle"), cause.Brief(hook.CABundle), "holds no PEM certificate"))
	}
	if t := hook.Timeout; t != nil && (t.Duration <= 0 || t.Duration > MaxHookTimeout) {
		errs = append(errs, field.Invalid(path.Child("timeout"), t.Duration.String(), "must be more than 0 and at most "+MaxHookTimeout.String()))
	}
	return errs
}

func checkWith(check func(string) []string, value string, path *field.Path) field.ErrorList {
	if problems := check(value); len(problems) > 0 {
		return field.ErrorList{field.Invalid(path, cause.Brief(value), problems[0])}
	}
	return nil
}

// Kinds returns the kinds of the objects that the revision makes. A Patch makes none.
func (r *Revision) Kinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, res := range r.resources {
		if kind := res.kind.GroupKind(); res.spec.Mode != v1alpha1.ModePatch && !slices.Contains(kinds, kind) {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// Targets returns the kinds of other people's objects that the revision patches.
func (r *Revision) Targets() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, res := range r.resources {
		if res.spec.Mode == v1alpha1.ModePatch {
			kinds = append(kinds, res.kind.GroupKind())
		}
	}
	return kinds
}

// Keys returns the labels and the annotations that its expressions, and a spec.match, read. * stands for those whose names are not written out.
func (r *Revision) Keys(match string) (labels, annotations []string) {
	used := maps.Clone(r.used)
	if e, err := compileMatch(match); err == nil {
		maps.Copy(used, e.used)
	}
	for _, read := range slices.Sorted(maps.Keys(used)) {
		if key, ok := strings.CutPrefix(read, varLabels+"."); ok {
			labels = append(labels, key)
		} else if key, ok := strings.CutPrefix(read, varAnnotations+"."); ok {
			annotations = append(annotations, key)
		}
	}
	return labels, annotations
}
