package importer

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
)

// exception is a PolicyException of either of Kyverno's API groups.
type exception struct {
	manifests.Object
	exceptionSpec
	used bool
}

type exceptionSpec struct {
	// These are for a ClusterPolicy.
	Exceptions []struct {
		PolicyName string   `json:"policyName"`
		RuleNames  []string `json:"ruleNames"`
	} `json:"exceptions"`
	Match      filters       `json:"match"`
	Conditions preconditions `json:"conditions"`

	// These are for a GeneratingPolicy.
	PolicyRefs []struct {
		Name string `json:"name"`
		Kind string `json:"kind"`
	} `json:"policyRefs"`
	MatchConditions []admissionv1.MatchCondition `json:"matchConditions"`
	Images          []string                     `json:"images"`
	AllowedValues   []string                     `json:"allowedValues"`
	ExpiresAt       string                       `json:"expiresAt"`

	// These change nothing that is generated.
	Background     any `json:"background"`
	PodSecurity    any `json:"podSecurity"`
	ReportResult   any `json:"reportResult"`
	Properties     any `json:"properties"`
	EvaluationMode any `json:"evaluationMode"`
}

// addException fails on one that can't be read, since there is no telling whom it would have exempted.
func (r *Result) addException(object manifests.Object) error {
	e := &exception{Object: object}
	r.exceptions = append(r.exceptions, e)
	content, _ := object.Object["spec"].(map[string]any)
	return manifests.Decode(object.Origin, "spec", content, &e.exceptionSpec)
}

func (e *exception) names(policy manifests.Object, rule string) bool {
	for _, ref := range e.PolicyRefs {
		if ref.Kind == policy.GetKind() && ref.Name == policy.GetName() {
			return true
		}
	}
	for _, ref := range e.Exceptions {
		if policy.GetKind() == "ClusterPolicy" && ref.PolicyName == policy.GetName() && expr.Constant(rule).Like(ref.RuleNames...).Is(true) {
			return true
		}
	}
	return false
}

// exempt returns the condition that an exception has a rule pass over a namespace.
func (r *Result) exempt(rule *rule, policy manifests.Object, translate func(*exception) (expr.Value, error)) (expr.Value, error) {
	exempt := expr.Constant(false)
	for _, e := range slices.Backward(r.exceptions) {
		if !e.names(policy, rule.name) {
			continue
		}
		e.used = true
		holds, err := translate(e)
		if err != nil {
			return exempt, rule.errorf("", "%s: %v", title(e.Object), err)
		}
		if holds.Is(false) {
			continue
		}
		rule.differs(title(e.Object) + " is imported with it. Kyverno heeds one only if it runs with --enablePolicyException for that namespace")
		if text := holds.CEL(); rule.synchronized && (strings.Contains(text, nsLabels.CEL()) || strings.Contains(text, nsAnnotations.CEL())) {
			rule.differs("Kyverno leaves the object of a namespace that becomes exempt later. Here it is deleted")
		}
		exempt = expr.OrElse(holds, exempt)
	}
	return exempt, nil
}

// exception translates one for a ClusterPolicy. It exempts nobody where its conditions fail.
func (r *clusterRule) exception(e *exception) (expr.Value, error) {
	match := filters{Any: slices.Clone(e.Match.Any), All: slices.Clone(e.Match.All)}
	for _, list := range [][]filter{match.Any, match.All} {
		for i := range list { // Kyverno looks at neither of these here
			list[i].Resources.Operations, list[i].Resources.NamespaceSelector = nil, nil
		}
	}
	matched, err := r.filters(match, true)
	if err != nil || matched.Is(false) {
		return matched, err
	}
	if len(e.Conditions.Any) == 0 {
		e.Conditions.Any = nil
	}
	holds, err := variables{rule: r}.scope().Conditions(e.Conditions.Any, e.Conditions.All)
	return expr.All(matched, holds.Lenient()), err
}

// celException translates one for a GeneratingPolicy. One with images or values exempts nobody, and only hands those on.
func (r *rule) celException(e *exception) (expr.Value, error) {
	if len(e.Images)+len(e.AllowedValues) > 0 {
		return expr.Constant(false), nil
	}
	holds, err := r.program().Condition(expressions(e.MatchConditions)...)
	if e.ExpiresAt != "" {
		err = cmp.Or(err, errors.New("expiresAt is not translated; take it out, and add expired(…) to the Component's when"))
	}
	return holds, err
}
