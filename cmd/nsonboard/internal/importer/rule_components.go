package importer

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// addRules gives the rules of a policy one Component. A rule gets its own if it can fail, so that it fails alone as in
// Kyverno, or if it needs other lookups or another removalPolicy.
func (r *Result) addRules(policy manifests.Object, rules []*rule) {
	count := 0
	for _, rule := range rules {
		if count += len(rule.resources); count > maxResources {
			r.refuse(policy.Origin.Errorf(rule.path, "not imported: it makes more than the limit of %d objects; split it", maxResources))
			return
		}
	}
	resolveOverlaps(rules)
	var groups []group
	for _, next := range rules {
		if len(next.resources) == 0 {
			r.remark(policy.Origin, next.path, strings.TrimPrefix(subjectOf(group{next})+": passed over, since it makes nothing", ": "))
			continue
		}
		next.settle()
		var err error
		if groups, err = join(groups, next); err != nil {
			r.refuse(err)
		}
	}
	for _, g := range groups {
		name := policy.GetName()
		if len(groups) > 1 {
			name += "-" + g[0].name
		}
		d := &draft{name: r.freeName(name), spec: g.spec(), comments: []string{"From the Kyverno " + title(policy) + "."}}
		r.noteRules(d, policy, g)
		r.drafts = append(r.drafts, d)
	}
}

// group is the rules of one Component.
type group []*rule

func join(groups []group, next *rule) ([]group, error) {
	at := slices.IndexFunc(groups, func(g group) bool {
		return !g[0].fails() && !next.fails() && g[0].orphans == next.orphans && reflect.DeepEqual(g[0].lookups, next.lookups)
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
	spec := v1alpha1.ComponentSpec{Lookups: g[0].lookups}
	shared := g[0].namespaceTerms()
	for _, other := range g[1:] {
		shared = expr.Without(shared, expr.Without(shared, other.namespaceTerms()))
	}
	if g[0].orphans { // a namespace that stops matching must lose the objects, so it keeps its part
		if spec.RemovalPolicy = v1alpha1.RemovalOrphan; len(spec.Lookups) == 0 {
			shared = nil
		}
	}
	var match, alternatives []expr.Value
	for _, term := range shared {
		if requirement, ok := g[0].requirements[term.CEL()]; ok {
			spec.NamespaceSelector = require(spec.NamespaceSelector, requirement)
		} else {
			match = append(match, term)
		}
	}
	for _, rule := range g {
		alternatives = append(alternatives, expr.All(expr.Without(rule.namespaceTerms(), shared)...))
		applies := expr.All(expr.Without(rule.condition.Terms(), shared)...)
		for _, res := range rule.resources {
			if res.When = source(applies, res.condition); res.list != nil {
				res.When, res.ForEach = source(res.condition), expr.Choose(applies, *res.list, expr.Constant([]any{})).CEL()
			}
			spec.Resources = append(spec.Resources, res.Resource)
		}
	}
	if len(spec.Lookups) > 0 { // a missing one must not fail a namespace that no rule is for
		match = append(match, expr.Any(alternatives...))
	}
	spec.Match = source(match...)
	written := expr.JSON(spec)
	for _, name := range slices.Sorted(maps.Keys(g[0].tables)) {
		if regexp.MustCompile(`\bvars\.` + name + `\b`).MatchString(written) {
			spec.Variables = append(spec.Variables, v1alpha1.Variable{Name: name, Value: *encode(g[0].tables[name])})
		}
	}
	return spec
}

// namespaceTerms returns the rule's conditions that match can hold.
func (r *rule) namespaceTerms() []expr.Value {
	return slices.DeleteFunc(slices.Clone(r.condition.Terms()), func(v expr.Value) bool { return readsLookups(v) || v.CanFail() })
}

// readsLookups may also be true for a text that only looks so. The condition then stays in a when, where any can stand.
func readsLookups(v expr.Value) bool { return strings.Contains(v.CEL(), "lookups.") }

// source returns the CEL of a conjunction, or nothing if that always holds.
func source(terms ...expr.Value) string {
	if all := expr.All(terms...); !all.Is(true) {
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
func (r *Result) noteRules(d *draft, policy manifests.Object, g group) {
	var texts []string
	having := map[string]group{}
	for _, rule := range g {
		for _, res := range rule.resources {
			if first, made := r.makers[res.title()]; !made {
				r.makers[res.title()] = maker{d.name, title(policy)}
			} else if first.policy != title(policy) {
				rule.differs(fmt.Sprintf("Component %s also makes %s. In a namespace that gets both, only one can own it", first.component, res.title()))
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
		r.note(d, policy.Origin, having[text][0].path, subjectOf(having[text]), text)
	}
}

// subjectOf names some rules. A GeneratingPolicy has none.
func subjectOf(rules group) string {
	var names []string
	for _, rule := range rules {
		names = append(names, rule.name)
	}
	if names[0] == "" {
		return ""
	}
	return "rule " + strings.Join(names, ", ")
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
