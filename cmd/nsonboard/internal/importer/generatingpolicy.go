package importer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// generatingSpec is Kyverno's. It is decoded strictly, so that a field which is not here is not lost in silence.
type generatingSpec struct {
	MatchConstraints admissionv1.MatchResources   `json:"matchConstraints"`
	MatchConditions  []admissionv1.MatchCondition `json:"matchConditions"`
	Variables        []admissionv1.Variable       `json:"variables"`
	Generate         []generateEntry              `json:"generate"`
	Evaluation       struct {
		Admission              toggle `json:"admission"`
		GenerateExisting       toggle `json:"generateExisting"`
		Synchronize            toggle `json:"synchronize"`
		Orphan                 toggle `json:"orphanDownstreamOnPolicyDelete"`
		SkipBackgroundRequests bool   `json:"skipBackgroundRequests"`
	} `json:"evaluation"`

	// These change nothing that is generated.
	WebhookConfiguration any  `json:"webhookConfiguration"`
	AuditAnnotations     any  `json:"auditAnnotations"`
	UseServerSideApply   bool `json:"useServerSideApply"`
}

type toggle struct {
	Enabled bool `json:"enabled"`
}

type generateEntry struct {
	Expression string `json:"expression"`
	Template   *struct {
		Value       string `json:"value"`
		Interpolate string `json:"interpolate"`
	} `json:"template"`
}

func (r *Result) addGeneratingPolicy(policy manifests.Object) {
	translated := newRule(policy.Origin.Titled(title(policy)+" is not imported"), "", "spec")
	spec := generatingSpec{}
	spec.Evaluation.Admission.Enabled = true
	content, _ := policy.Object["spec"].(map[string]any)
	if err := manifests.Decode(translated.origin, "spec", content, &spec); err != nil {
		r.refuse(err)
		return
	}
	translated.synchronized, translated.orphans = spec.Evaluation.Synchronize.Enabled, spec.Evaluation.Orphan.Enabled
	exempt, err := r.exempt(translated, policy, translated.celException)
	if err == nil {
		err = translated.translateGenerating(spec, exempt)
	}
	if err != nil {
		r.refuse(err)
		return
	}
	r.addRules(policy, []*rule{translated})
}

func (r *rule) translateGenerating(spec generatingSpec, exempt expr.Value) error {
	matched, err := r.constraints(spec.MatchConstraints)
	if err != nil {
		return r.errorf("matchConstraints", "%v", err)
	}
	program := r.program()
	allowed, err := program.Condition(expressions(spec.MatchConditions)...)
	if err != nil {
		return r.errorf("matchConditions", "%v", err)
	}
	r.condition, r.tables = expr.AndThen(matched, expr.AndThen(expr.Not(exempt), allowed)), program.Tables
	if r.condition.Lenient().Is(false) {
		return r.errorf("", "its matchConditions or exceptions let no new Namespace through")
	}
	for i, variable := range spec.Variables {
		if err := program.Define(variable.Name, variable.Expression); err != nil {
			return r.errorf(fmt.Sprintf("variables[%d]", i), "%v", err)
		}
	}
	if len(spec.Generate) == 0 {
		return r.errorf("generate", "it is missing")
	}
	var earlier []expr.Value
	for i, entry := range spec.Generate {
		made, err := entry.translate(program)
		for _, one := range made {
			err = cmp.Or(err, r.addGenerated(one, earlier))
		}
		if err != nil {
			return r.errorf(fmt.Sprintf("generate[%d]", i), "%v", err)
		}
		for _, one := range made {
			earlier = append(earlier, one.Blocking()...)
		}
	}
	r.noteEvaluation(spec)
	return nil
}

func (r *rule) noteEvaluation(spec generatingSpec) {
	if !spec.Evaluation.GenerateExisting.Enabled {
		r.differs(olderOnesDiffer)
	}
	if !spec.Evaluation.Admission.Enabled {
		r.differs("with admission off, Kyverno passes over new namespaces. They get the objects too")
	}
	if !r.synchronized {
		if !slices.Contains(r.notes, operationsDiffer) {
			r.differs("even without synchronize, Kyverno writes its objects again when their Namespace is updated. Here each is made once")
		}
		return
	}
	r.differs("Kyverno leaves alone an object of the same name that it did not make. Here that is adopted")
	if len(r.requirements) > 0 {
		r.differs("Kyverno leaves the objects of a namespace that stops matching a selector. Here they are deleted")
	}
	// Clones outlive their policy, whatever it says.
	isManifest := func(res resource) bool { return res.Copy == nil }
	if !slices.ContainsFunc(r.resources, isManifest) {
		r.orphans = true
	} else if !r.orphans && slices.ContainsFunc(r.resources, func(res resource) bool { return !isManifest(res) }) {
		r.differs("Kyverno leaves its clones when the policy is deleted. The copies go with their Component")
	}
}

func expressions(conditions []admissionv1.MatchCondition) (sources []string) {
	for _, condition := range conditions {
		sources = append(sources, condition.Expression)
	}
	return sources
}

// program returns what translates the rule's CEL.
func (r *rule) program() *expr.Program {
	resolve := func(name string) (expr.Value, error) {
		if value, known := map[string]expr.Value{"object": namespaceObject, "request": request}[name]; known {
			return value, nil
		}
		return expr.Value{}, fmt.Errorf("the variable %s is not translated", name)
	}
	lookup := func(source expr.Source) (expr.Value, error) {
		kind, err := kindOf(source)
		if kind == "Secret" {
			err = errors.New("a Secret is translated only as a whole, into a copy, since no expression may read its values")
		}
		ref := v1alpha1.LookupRef{APIVersion: source.APIVersion, Kind: kind, Namespace: source.Namespace, Name: source.Name.Interpolated()}
		return expr.Object("lookups." + r.lookup(strings.ToLower(kind), ref, false)), err
	}
	return &expr.Program{Scope: expr.Scope{Resolve: resolve, Differs: r.differs}, Lookup: lookup, Tables: map[string]any{}}
}

func kindOf(source expr.Source) (string, error) {
	for kind := range scheme.Scheme.AllKnownTypes() {
		if plural, _ := meta.UnsafeGuessKindToResource(kind); plural == schema.FromAPIVersionAndKind(source.APIVersion, "").GroupVersion().WithResource(source.Resource) {
			return kind.Kind, nil
		}
	}
	return "", fmt.Errorf("%s %s is none of Kubernetes' own resources", source.APIVersion, source.Resource)
}

// constraints translates matchConstraints. For a Namespace, both selectors are about its own labels.
func (r *rule) constraints(given admissionv1.MatchResources) (expr.Value, error) {
	matched := r.resourceRules(given.ResourceRules, false)
	if matched.Is(false) {
		return matched, errors.New("only a policy that a Namespace's creation or update triggers is translated")
	}
	own, ownErr := r.selector(given.ObjectSelector)
	around, err := r.selector(given.NamespaceSelector)
	return expr.All(own, around, matched, expr.Not(r.resourceRules(given.ExcludeResourceRules, true))), cmp.Or(ownErr, err)
}

func (r *rule) resourceRules(rules []admissionv1.NamedRuleWithOperations, excludes bool) expr.Value {
	has := func(values []string, wanted ...string) bool {
		return slices.ContainsFunc(values, func(v string) bool { return v == "*" || slices.Contains(wanted, v) })
	}
	var alternatives []expr.Value
	for _, one := range rules {
		others := slices.DeleteFunc(slices.Clone(one.Resources), func(resource string) bool { return resource == "namespaces" })
		if len(others) > 0 && !excludes {
			r.differs("only Namespaces trigger it, and no longer " + strings.Join(others, ", "))
		}
		var operations []string
		for _, operation := range one.Operations {
			operations = append(operations, strings.Fields(strings.ReplaceAll(string(operation), "*", "CREATE UPDATE"))...)
		}
		namespaced := one.Scope != nil && *one.Scope == admissionv1.NamespacedScope
		if namespaced || !has(one.APIGroups, "") || !has(one.APIVersions, "v1") || !has(one.Resources, "namespaces", "*/*") ||
			len(operations) == 0 || !r.takesOperations(operations, excludes) {
			continue
		}
		if len(one.ResourceNames) == 0 {
			return expr.Constant(true)
		}
		alternatives = append(alternatives, nsName.Like(slices.DeleteFunc(slices.Clone(one.ResourceNames), expr.HasWildcard)...))
	}
	return expr.Any(alternatives...)
}

func (e generateEntry) translate(program *expr.Program) ([]expr.Generated, error) {
	if e.Template == nil {
		return program.Generate(e.Expression)
	}
	// Kyverno reads YAML 1.2 here, in which yes and on are texts.
	var documents []any
	for decoder := yaml.NewDecoder(strings.NewReader(e.Template.Value)); ; {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return program.Template(documents, e.Template.Interpolate == "cel")
		}
		encoded, encodeErr := json.Marshal(document)
		if err = cmp.Or(err, encodeErr, kjson.Unmarshal(encoded, &document)); err != nil {
			return nil, fmt.Errorf("template: %w", err)
		}
		if document != nil {
			documents = append(documents, document)
		}
	}
}

// addGenerated takes what the entries before this one need, since Kyverno stops at the first that fails.
func (r *rule) addGenerated(made expr.Generated, earlier []expr.Value) error {
	res := resource{condition: made.When, list: made.List, needs: slices.Concat(earlier, made.Needs), namespace: made.Namespace, overwrites: true}
	if made.When.Is(false) {
		return nil
	}
	if len(r.resources) == maxResources {
		return fmt.Errorf("a Component takes at most %d resources", maxResources)
	}
	if made.Source == nil {
		manifest, _ := mapTexts(made.Object.Template(), "", func(_, text string) any { return text }, sameKey).(map[string]any)
		res.name, _ = made.Object.Field("metadata", "name")
		return r.addManifest(res, manifest)
	}
	kind, err := kindOf(*made.Source)
	source := &v1alpha1.Copy{Kind: kind, Namespace: made.Source.Namespace}
	if made.Source.Name == nil {
		source.Selector = &metav1.LabelSelector{MatchLabels: made.Source.Labels}
	} else if res.name = *made.Source.Name; !res.name.Is(res.name.Interpolated()) {
		return errors.New("the source of a copy must be the same for every namespace")
	} else {
		source.Name = res.name.Interpolated()
	}
	return cmp.Or(err, r.addCopy(res, source))
}
