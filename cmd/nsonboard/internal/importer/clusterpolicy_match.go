package importer

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
)

// namespaceKind is the ways to write a kind that take in Namespaces.
var namespaceKind = regexp.MustCompile(`^((\*?/)?(v1|\*)/)?(Namespace|\*)$`)

// matches translates match and exclude.
func (r *clusterRule) matches() (expr.Value, error) {
	matched, err := r.filters(r.Match, false)
	if err != nil {
		return matched, r.errorf("match", "%v", err)
	}
	if matched.Is(false) {
		return matched, r.errorf("match", "only a rule that a Namespace's creation or update triggers is translated, and this one has %s", r.Match.triggers())
	}
	excluded, err := r.filters(r.Exclude, true)
	if err != nil {
		return excluded, r.errorf("exclude", "%v", err)
	}
	return expr.All(matched, expr.Not(excluded)), nil
}

func (f filters) triggers() string {
	var kinds, operations []string
	for _, one := range slices.Concat(f.Any, f.All, []filter{f.filter}) {
		kinds, operations = append(kinds, one.Resources.Kinds...), append(operations, one.Resources.Operations...)
	}
	if len(operations) > 0 {
		return fmt.Sprintf("the kinds %v and the operations %v", kinds, operations)
	}
	return fmt.Sprintf("the kinds %v", kinds)
}

func (r *rule) filters(given filters, excludes bool) (expr.Value, error) {
	list, combine := []filter{given.filter}, expr.All
	if len(given.Any) > 0 {
		list, combine = given.Any, expr.Any
	} else if len(given.All) > 0 {
		list = given.All
	}
	conditions := make([]expr.Value, len(list))
	for i, f := range list {
		var err error
		if conditions[i], err = r.filter(f, excludes); err != nil {
			return expr.Value{}, err
		}
	}
	return combine(conditions...), nil
}

func (r *rule) filter(f filter, excludes bool) (expr.Value, error) {
	about := f.Resources
	if reflect.ValueOf(f).IsZero() || !r.takesNamespaces(about.Kinds, excludes) || !r.takesOperations(about.Operations, excludes) {
		return expr.Constant(false), nil
	}
	if about.NamespaceSelector != nil {
		return expr.Value{}, errors.New("what namespaceSelector means for a Namespace depends on Kyverno's version; write it as selector")
	}
	if len(f.Subjects)+len(f.Roles)+len(f.ClusterRoles) > 0 {
		if !excludes {
			return expr.Value{}, fmt.Errorf("subjects, roles and clusterRoles are not translated: %w", errCreator)
		}
		r.differs("Kyverno passes over a request by some subjects, roles or clusterRoles. Here their namespaces get the objects too")
		return expr.Constant(false), nil
	}
	labelled, err := r.selector(about.Selector)
	conditions := []expr.Value{labelled}
	for _, patterns := range [][]string{strings.Fields(about.Name), about.Names, about.Namespaces} {
		if len(patterns) > 0 {
			conditions = append(conditions, nsName.Like(patterns...))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(about.Annotations)) {
		conditions = append(conditions, nsAnnotations.Has(key, about.Annotations[key]))
	}
	return expr.All(conditions...), err
}

func (r *rule) takesNamespaces(kinds []string, excludes bool) bool {
	others := slices.DeleteFunc(slices.Clone(kinds), func(kind string) bool { return kind != "*" && namespaceKind.MatchString(kind) })
	if len(others) > 0 && !excludes {
		r.differs("only Namespaces trigger it, and no longer " + strings.Join(others, ", "))
	}
	return len(kinds) == 0 || slices.ContainsFunc(kinds, namespaceKind.MatchString)
}

func (r *rule) takesOperations(operations []string, excludes bool) bool {
	creates, updates := slices.Contains(operations, "CREATE"), slices.Contains(operations, "UPDATE")
	if creates != updates {
		r.differs(operationsDiffer)
	}
	if excludes {
		return len(operations) == 0 || creates && updates
	}
	return len(operations) == 0 || creates || updates
}

func (r *rule) selector(selector *metav1.LabelSelector) (expr.Value, error) {
	if selector == nil {
		return expr.Constant(true), nil
	}
	if _, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: selector.MatchExpressions}); err != nil {
		return expr.Value{}, fmt.Errorf("selector: %w", err)
	}
	var conditions []expr.Value
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		value := selector.MatchLabels[key]
		if !expr.HasWildcard(key) {
			r.requirement(key, metav1.LabelSelectorOpExists)
		}
		if !expr.HasWildcard(key + value) {
			r.requirement(key, metav1.LabelSelectorOpIn, value)
		}
		conditions = append(conditions, nsLabels.Has(key, value))
	}
	for _, e := range selector.MatchExpressions {
		conditions = append(conditions, r.requirement(e.Key, e.Operator, e.Values...))
	}
	return expr.All(conditions...), nil
}

// requirement returns a condition, and remembers that a label selector can say the same.
func (r *rule) requirement(key string, operator metav1.LabelSelectorOperator, values ...string) (condition expr.Value) {
	switch operator {
	case metav1.LabelSelectorOpExists:
		condition = nsLabels.Has(key, "*")
	case metav1.LabelSelectorOpDoesNotExist:
		condition = expr.Not(nsLabels.Has(key, "*"))
	case metav1.LabelSelectorOpIn:
		condition = expr.All(r.requirement(key, metav1.LabelSelectorOpExists), nsLabels.Has(key, values...))
	default:
		condition = expr.Not(nsLabels.Has(key, values...))
	}
	terms := condition.Terms()
	r.requirements[terms[len(terms)-1].CEL()] = metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values}
	return condition
}
