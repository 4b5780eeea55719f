package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/jmescel"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// rule is one generate rule, and its translation.
type rule struct {
	ruleSpec
	origin manifests.Origin
	path   string

	// condition says which namespaces the rule is for. Those of its terms that a label selector can hold are in requirements.
	condition     jmescel.Value
	requirements  map[string]metav1.LabelSelectorRequirement
	resources     []resource
	lookups       []v1alpha1.Lookup
	removalPolicy v1alpha1.RemovalPolicy
	notes         []string

	// lookupGuards are what the lookups' names need of a namespace.
	lookupGuards []jmescel.Value
	// resolved counts the uses of context entries.
	resolved int
}

// resource lacks its when and forEach, which depend on the other rules of its Component.
type resource struct {
	v1alpha1.Resource
	condition jmescel.Value
	list      *jmescel.Value
	// object says what it makes.
	object string
}

// otherRules are the fields of a rule that does something else.
var otherRules = []string{"validate", "mutate", "verifyImages", "celPreconditions"}

// translateRule's error names the rule, and the construct that it stopped at.
func translateRule(policy manifests.Object, spec policySpec, index int) (*rule, error) {
	content := maps.Clone(spec.Rules[index])
	r := &rule{
		origin:       policy.Origin.Titled(fmt.Sprintf("%s: rule %v is not imported", title(policy), cmp.Or(content["name"], any(index+1)))),
		path:         fmt.Sprintf("spec.rules[%d]", index),
		requirements: map[string]metav1.LabelSelectorRequirement{},
	}
	for _, field := range otherRules {
		// The API server fills some of them with defaults, beside a generate.
		if !isBlank(content[field]) && (isBlank(content["generate"]) || field == "celPreconditions") {
			return nil, r.errorf(field, "this is not translated; keep the rule in Kyverno")
		}
		delete(content, field)
	}
	if err := manifests.Decode(r.origin, r.path, content, &r.ruleSpec); err != nil {
		return nil, err
	}
	switch {
	case spec.ApplyRules == "One" && index > 0:
		return nil, r.origin.Errorf("spec.applyRules", "applyRules: One is translated only for the first rule")
	case len(spec.WebhookConfiguration.MatchConditions) > 0:
		return nil, r.origin.Errorf("spec.webhookConfiguration", "webhookConfiguration.matchConditions is not translated")
	}
	if existing := cmp.Or(r.Generate.GenerateExisting, new(spec.GenerateExisting || spec.GenerateExistingOnPolicyUpdate)); !*existing {
		r.differs("without generateExisting, Kyverno passed over the namespaces that are older than the policy. They get the objects too")
	}
	err := r.translate()
	r.condition = jmescel.All(r.condition, jmescel.All(r.lookupGuards...))
	return r, err
}

func isBlank(value any) bool {
	return slices.Contains([]string{"<nil>", "map[]", "[]"}, fmt.Sprint(value))
}

func (r *rule) errorf(field, format string, args ...any) error {
	return r.origin.Errorf(below(r.path, field), "%s", strings.TrimPrefix(field+": ", ": ")+fmt.Sprintf(format, args...))
}

func (r *rule) differs(how string) {
	if !slices.Contains(r.notes, how) {
		r.notes = append(r.notes, how)
	}
}

func (r *rule) translate() error {
	var err error
	if r.condition, err = r.matches(); err != nil {
		return err
	}
	names, err := variables{rule: r}.with(r.Context, "context")
	if err != nil {
		return err
	}
	allowed, err := names.scope().Conditions(r.Preconditions.Any, r.Preconditions.All)
	if err != nil {
		return r.errorf("preconditions", "%v", err)
	}
	if r.condition = jmescel.All(r.condition, allowed); r.condition.Is(false) {
		return r.errorf("", "its exclude or preconditions let no new Namespace through")
	}
	if len(r.Generate.Foreach) == 0 {
		return r.addTarget(r.Generate.target, names, "generate", resource{condition: jmescel.Constant(true)})
	}
	for i, loop := range r.Generate.Foreach {
		if err := r.addLoop(loop, names, fmt.Sprintf("generate.foreach[%d]", i)); err != nil {
			return err
		}
	}
	return nil
}

func (r *rule) addLoop(loop foreach, names variables, path string) error {
	given, err := names.scope().Query(loop.List, nil)
	if err != nil {
		return r.errorf(path+".list", "%v", err)
	}
	list, item := given.Loop()
	elements, base := []jmescel.Value{item}, resource{list: &list}
	// A copy's source takes no expressions, so each element gets a resource of its own.
	if constants, ok := list.ConstantEntries(); ok && loop.Data == nil {
		elements, base.list = constants, nil
	}
	r.noteGuards(without(guards(list), r.condition.Terms()))
	if names, err = names.with(loop.Context, path+".context"); err != nil {
		return err
	}
	for _, element := range elements {
		names.element = &element
		if base.condition, err = names.scope().Conditions(loop.Preconditions.Any, loop.Preconditions.All); err != nil {
			return r.errorf(path+".preconditions", "%v", err)
		}
		if err := r.addTarget(loop.target, names, path, base); err != nil {
			return err
		}
	}
	return nil
}

// readsLookups may also be true for a text that only looks so. The condition then stays in a when, where any can stand.
func readsLookups(v jmescel.Value) bool { return strings.Contains(v.CEL(), "lookups.") }

// guards returns what a value needs of the namespace. What it needs of a lookup is left to fail the part, which prunes nothing.
func guards(v jmescel.Value) []jmescel.Value {
	return slices.DeleteFunc(slices.Clone(jmescel.All(v.Needs()...).Terms()), readsLookups)
}

func (r *rule) noteGuards(added []jmescel.Value) {
	// Kyverno always knows the requester, and requesterDiffers tells of that guard.
	added = slices.DeleteFunc(slices.Clone(added), func(v jmescel.Value) bool { return v.CEL() == knownRequester.Needs()[0].CEL() })
	if len(added) > 0 {
		r.differs("Kyverno's rule fails unless " + source(added...) + ". Here such a namespace goes without the object, and nothing fails")
	}
}
