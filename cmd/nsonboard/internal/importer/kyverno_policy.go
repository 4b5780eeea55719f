package importer

import (
	"cmp"
	"encoding/json"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kjson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/jmescel"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

func isPolicy(object manifests.Object) bool {
	group := object.GroupVersionKind().Group
	return (group == "kyverno.io" || group == "policies.kyverno.io") && strings.HasSuffix(object.GetKind(), "Policy")
}

// addPolicy gives the rules of a policy one Component. Rules that need other lookups, or another removalPolicy, get their own.
func (r *Result) addPolicy(policy manifests.Object) error {
	if policy.GetKind() != "ClusterPolicy" {
		r.refuse(policy.Origin.Errorf("kind", "not imported: only a ClusterPolicy is translated"))
		return nil
	}
	var spec policySpec
	encoded, err := json.Marshal(policy.Object["spec"])
	if err == nil {
		err = kjson.Unmarshal(encoded, &spec)
	}
	switch {
	case policy.GetName() == "":
		return policy.Origin.Errorf("metadata", "metadata.name: a policy needs a name")
	case err != nil || len(spec.Rules) == 0:
		return policy.Origin.Errorf("spec.rules", "spec: this is not the spec of a policy, which has a list of rules")
	}
	var groups []group
	for i := range spec.Rules {
		translated, err := translateRule(policy, spec, i)
		if err == nil {
			groups, err = join(groups, translated)
		}
		if err != nil {
			r.refuse(err)
		}
	}
	for _, g := range groups {
		name := policy.GetName()
		if len(groups) > 1 {
			name += "-" + g[0].Name
		}
		d := &draft{name: r.freeName(name), spec: g.spec(), comments: []string{"From the Kyverno ClusterPolicy " + policy.GetName() + "."}}
		r.noteRules(d, policy.Origin, g)
		r.drafts = append(r.drafts, d)
	}
	return nil
}

// group is the rules of one Component.
type group []*rule

func join(groups []group, next *rule) ([]group, error) {
	at := slices.IndexFunc(groups, func(g group) bool {
		return g[0].removalPolicy == next.removalPolicy && reflect.DeepEqual(g[0].lookups, next.lookups)
	})
	joined := group{next}
	if at >= 0 {
		joined = slices.Concat(groups[at], joined)
	}
	if err := check(joined.spec()); err != nil {
		return groups, next.errorf("", "%v", err)
	}
	if at < 0 {
		return append(groups, joined), nil
	}
	groups[at] = joined
	return groups, nil
}

// spec has the conditions that all rules share choose the namespaces, and leaves the rest to each resource's when.
func (g group) spec() v1alpha1.ComponentSpec {
	spec := v1alpha1.ComponentSpec{Lookups: g[0].lookups, RemovalPolicy: g[0].removalPolicy}
	shared := g[0].namespaceTerms()
	for _, other := range g[1:] {
		shared = without(shared, without(shared, other.namespaceTerms()))
	}
	var match, alternatives []jmescel.Value
	for _, term := range shared {
		if requirement, ok := g[0].requirements[term.CEL()]; ok {
			spec.NamespaceSelector = require(spec.NamespaceSelector, requirement)
		} else {
			match = append(match, term)
		}
	}
	for _, rule := range g {
		alternatives = append(alternatives, jmescel.All(without(rule.namespaceTerms(), shared)...))
		for _, res := range rule.resources {
			res.When = source(without(jmescel.All(rule.condition, res.condition).Terms(), shared)...)
			if res.list != nil {
				res.ForEach = jmescel.Choose(jmescel.All(without(guards(*res.list), shared)...), *res.list, jmescel.Constant([]any{})).CEL()
			}
			spec.Resources = append(spec.Resources, res.Resource)
		}
	}
	if len(spec.Lookups) > 0 { // a missing one must not fail a namespace that no rule is for
		match = append(match, jmescel.Any(alternatives...))
	}
	spec.Match = source(match...)
	return spec
}

// namespaceTerms returns the rule's conditions that match can hold.
func (r *rule) namespaceTerms() []jmescel.Value {
	return slices.DeleteFunc(slices.Clone(r.condition.Terms()), readsLookups)
}

func without(terms, others []jmescel.Value) []jmescel.Value {
	return slices.DeleteFunc(slices.Clone(terms), func(term jmescel.Value) bool {
		return slices.ContainsFunc(others, func(other jmescel.Value) bool { return other.CEL() == term.CEL() })
	})
}

// source returns the CEL of a conjunction, or nothing if that always holds.
func source(terms ...jmescel.Value) string {
	if all := jmescel.All(terms...); !all.Is(true) {
		return all.CEL()
	}
	return ""
}

// require adds to a selector, in its shortest form.
func require(selector *metav1.LabelSelector, more metav1.LabelSelectorRequirement) *metav1.LabelSelector {
	selector = cmp.Or(selector, &metav1.LabelSelector{MatchLabels: map[string]string{}})
	if more.Operator == metav1.LabelSelectorOpIn {
		selector.MatchExpressions = slices.DeleteFunc(selector.MatchExpressions, func(earlier metav1.LabelSelectorRequirement) bool {
			return earlier.Key == more.Key && earlier.Operator == metav1.LabelSelectorOpExists
		})
		if _, taken := selector.MatchLabels[more.Key]; len(more.Values) == 1 && !taken {
			selector.MatchLabels[more.Key] = more.Values[0]
			return selector
		}
	}
	selector.MatchExpressions = append(selector.MatchExpressions, more)
	return selector
}

// noteRules tells each difference once, with the rules that have it.
func (r *Result) noteRules(d *draft, origin manifests.Origin, g group) {
	var texts []string
	having := map[string]group{}
	for _, rule := range g {
		for _, res := range rule.resources {
			if first := r.makers[res.object]; first == "" {
				r.makers[res.object] = d.name
			} else if first != d.name {
				rule.differs(fmt.Sprintf("Component %s also makes %s. In a namespace that gets both, only one can own it", first, res.object))
			}
		}
		for _, text := range rule.notes {
			if having[text] == nil {
				texts = append(texts, text)
			}
			having[text] = append(having[text], rule)
		}
	}
	for _, text := range texts {
		var names []string
		for _, rule := range having[text] {
			names = append(names, rule.Name)
		}
		r.note(d, origin, having[text][0].path, "rule "+strings.Join(names, ", "), text)
	}
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// freeName returns a DNS label that no other Component has.
func (r *Result) freeName(wanted string) string {
	name := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(wanted), "-"), "-")
	for len(validation.IsDNS1123Label(name)) > 0 || r.isTaken(name) {
		name = strings.TrimLeft(name[:min(len(name), 56)]+"-"+nsmeta.Digest([]byte(name))[:6], "-")
	}
	return name
}
