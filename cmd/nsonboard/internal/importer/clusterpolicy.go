package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
)

// clusterRule is a ClusterPolicy's rule while it is translated.
type clusterRule struct {
	*rule
	ruleSpec
	// lookupNeeds is what the lookups' names need of a namespace.
	lookupNeeds []expr.Value
	// resolved counts the uses of context entries.
	resolved int
}

// otherRules are the fields of a rule that does something else.
var otherRules = []string{"validate", "mutate", "verifyImages", "celPreconditions"}

func (r *Result) addClusterPolicy(policy manifests.Object) error {
	var spec policySpec
	if kjson.Unmarshal([]byte(expr.JSON(policy.Object["spec"])), &spec) != nil || len(spec.Rules) == 0 {
		return policy.Origin.Errorf("spec.rules", "spec: this is not the spec of a policy, which has a list of rules")
	}
	var rules []*rule
	for i := range spec.Rules {
		if translated, err := r.translateRule(policy, spec, i); err != nil {
			r.refuse(err)
		} else {
			rules = append(rules, translated)
		}
	}
	r.addRules(policy, rules)
	return nil
}

// translateRule's error names the rule, and the construct that it stopped at.
func (r *Result) translateRule(policy manifests.Object, spec policySpec, index int) (*rule, error) {
	content := maps.Clone(spec.Rules[index])
	name := fmt.Sprint(cmp.Or(content["name"], any(index+1)))
	origin := policy.Origin.Titled(fmt.Sprintf("%s: rule %s is not imported", title(policy), name))
	c := &clusterRule{rule: newRule(origin, name, fmt.Sprintf("spec.rules[%d]", index))}
	for _, field := range otherRules {
		// The API server fills some of them with defaults, beside a generate.
		if !isBlank(content[field]) && (isBlank(content["generate"]) || field == "celPreconditions") {
			return nil, c.errorf(field, "this is not translated; keep the rule in Kyverno")
		}
		delete(content, field)
	}
	if err := manifests.Decode(origin, c.path, content, &c.ruleSpec); err != nil {
		return nil, err
	}
	if spec.ApplyRules == "One" && index > 0 {
		return nil, origin.Errorf("spec.applyRules", "applyRules: One is translated only for the first rule")
	}
	if existing := cmp.Or(c.Generate.GenerateExisting, new(spec.GenerateExisting || spec.GenerateExistingOnPolicyUpdate)); !*existing {
		c.differs(olderOnesDiffer)
	}
	c.synchronized, c.orphans = c.Generate.Synchronize, c.Generate.OrphanDownstreamOnPolicyDelete
	called, err := c.program().Condition(expressions(spec.WebhookConfiguration.MatchConditions)...)
	if err != nil {
		return nil, origin.Errorf("spec.webhookConfiguration", "webhookConfiguration.matchConditions: %v", err)
	}
	exempt, err := r.exempt(c.rule, policy, c.exception)
	if err != nil {
		return nil, err
	}
	if c.synchronized && !called.Is(true) {
		c.differs("where webhookConfiguration.matchConditions stop holding, Kyverno leaves the object. Here it is deleted")
	}
	return c.rule, c.translate(expr.All(called.Lenient(), expr.Not(exempt)))
}

func isBlank(value any) bool {
	return slices.Contains([]string{"<nil>", "map[]", "[]"}, fmt.Sprint(value))
}

func (r *clusterRule) translate(reached expr.Value) error {
	matched, err := r.matches()
	if err != nil {
		return err
	}
	names := variables{rule: r, entries: r.Context}
	allowed, err := names.scope().Conditions(r.Preconditions.Any, r.Preconditions.All)
	if err != nil {
		return r.errorf("preconditions", "%v", err)
	}
	if r.condition = expr.AndThen(expr.All(matched, reached), allowed); r.condition.Lenient().Is(false) {
		return r.errorf("", "its exclude, preconditions or exceptions let no new Namespace through")
	}
	if len(r.Generate.Foreach) == 0 {
		err = r.addTarget(r.Generate.target, names, "generate", resource{condition: expr.Constant(true)})
	}
	for i := 0; i < len(r.Generate.Foreach) && err == nil; i++ {
		err = r.addLoop(r.Generate.Foreach[i], names, fmt.Sprintf("generate.foreach[%d]", i))
	}
	if !r.synchronized {
		r.condition = expr.AndThen(expr.All(r.lookupNeeds...), r.condition)
	} else if slices.ContainsFunc(r.resources, func(res resource) bool { return res.varies() && (res.Copy == nil || res.Copy.Selector == nil) }) {
		r.differs("Kyverno leaves an object whose name the rule no longer gives. Here it is deleted")
	}
	return err
}

func (r *clusterRule) addLoop(loop foreach, names variables, path string) error {
	given, err := names.scope().Query(loop.List, nil)
	if err != nil {
		return r.errorf(path+".list", "%v", err)
	}
	list, item := given.Loop()
	elements, base := []expr.Value{item}, resource{list: &list}
	// A copy's source takes no expressions, so each element gets a resource of its own.
	if constants, ok := list.ConstantEntries(); ok && loop.Data == nil {
		elements, base.list = constants, nil
	}
	names = names.with(loop.Context)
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
