package importer

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/jmescel"
)

// namespaceKind is the ways to write a kind that take in Namespaces.
var namespaceKind = regexp.MustCompile(`^((\*?/)?(v1|\*)/)?(Namespace|\*)$`)

// matches translates match and exclude.
func (r *rule) matches() (jmescel.Value, error) {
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
	return jmescel.All(matched, jmescel.Not(excluded)), nil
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

func (r *rule) filters(given filters, excludes bool) (jmescel.Value, error) {
	list, combine := []filter{given.filter}, jmescel.All
	if len(given.Any) > 0 {
		list, combine = given.Any, jmescel.Any
	} else if len(given.All) > 0 {
		list = given.All
	}
	conditions := make([]jmescel.Value, len(list))
	for i, f := range list {
		var err error
		if conditions[i], err = r.filter(f, excludes); err != nil {
			return jmescel.Value{}, err
		}
	}
	return combine(conditions...), nil
}

func (r *rule) filter(f filter, excludes bool) (jmescel.Value, error) {
	about := f.Resources
	if reflect.ValueOf(f).IsZero() || !r.takesNamespaces(about.Kinds, excludes) || !r.takesOperations(about.Operations, excludes) {
		return jmescel.Constant(false), nil
	}
	if about.NamespaceSelector != nil {
		return jmescel.Value{}, errors.New("what namespaceSelector means for a Namespace depends on Kyverno's version; write it as selector")
	}
	user, err := r.user(f, excludes)
	if err != nil {
		return user, err
	}
	labelled, err := r.selector(about.Selector)
	conditions := []jmescel.Value{labelled, user}
	for _, patterns := range [][]string{strings.Fields(about.Name), about.Names, about.Namespaces} {
		if len(patterns) > 0 {
			conditions = append(conditions, nsName.Like(patterns...))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(about.Annotations)) {
		conditions = append(conditions, nsAnnotations.Has(key, about.Annotations[key]))
	}
	return jmescel.All(conditions...), err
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
		r.differs("Kyverno tells the operations CREATE and UPDATE apart. A Component follows the namespace as it is, at all times")
	}
	if excludes {
		return len(operations) == 0 || creates && updates
	}
	return len(operations) == 0 || creates || updates
}

// user translates who must have made the request. Only the name of that user is known.
func (r *rule) user(f filter, excludes bool) (jmescel.Value, error) {
	var names, unknown []string
	for _, subject := range f.Subjects {
		switch subject.Kind {
		case rbacv1.UserKind:
			names = append(names, subject.Name)
		case rbacv1.ServiceAccountKind:
			names = append(names, serviceAccountPrefix+subject.Namespace+":"+subject.Name)
		default:
			unknown = append(unknown, "the "+subject.Kind+" "+subject.Name)
		}
	}
	if len(f.Roles) > 0 {
		names, unknown = nil, append(unknown, "the roles "+strings.Join(f.Roles, ", "))
	}
	if len(f.ClusterRoles) > 0 {
		names, unknown = nil, append(unknown, "the clusterRoles "+strings.Join(f.ClusterRoles, ", "))
	}
	const why = "nsonboard does not know a requester's groups or roles"
	switch {
	case len(names)+len(unknown) == 0:
		return jmescel.Constant(true), nil
	case len(unknown) > 0 && !excludes:
		return jmescel.Value{}, fmt.Errorf("%s: %s", strings.Join(unknown, " and "), why)
	case len(unknown) > 0:
		r.differs(fmt.Sprintf("the exclude of %s is left out, since %s. Their namespaces get the objects too", strings.Join(unknown, " and "), why))
	}
	if len(names) > 0 {
		r.differs(requesterDiffers)
	}
	return requester.Like(names...), nil
}

func (r *rule) selector(selector *metav1.LabelSelector) (jmescel.Value, error) {
	if selector == nil {
		return jmescel.Constant(true), nil
	}
	if _, err := metav1.LabelSelectorAsSelector(&metav1.LabelSelector{MatchExpressions: selector.MatchExpressions}); err != nil {
		return jmescel.Value{}, fmt.Errorf("selector: %w", err)
	}
	var conditions []jmescel.Value
	for _, key := range slices.Sorted(maps.Keys(selector.MatchLabels)) {
		value := selector.MatchLabels[key]
		if !jmescel.HasWildcard(key) {
			r.requirement(key, metav1.LabelSelectorOpExists)
		}
		if !jmescel.HasWildcard(key + value) {
			r.requirement(key, metav1.LabelSelectorOpIn, value)
		}
		conditions = append(conditions, nsLabels.Has(key, value))
	}
	for _, e := range selector.MatchExpressions {
		conditions = append(conditions, r.requirement(e.Key, e.Operator, e.Values...))
	}
	return jmescel.All(conditions...), nil
}

// requirement returns a condition, and remembers that a label selector can say the same.
func (r *rule) requirement(key string, operator metav1.LabelSelectorOperator, values ...string) (condition jmescel.Value) {
	switch operator {
	case metav1.LabelSelectorOpExists:
		condition = nsLabels.Has(key, "*")
	case metav1.LabelSelectorOpDoesNotExist:
		condition = jmescel.Not(nsLabels.Has(key, "*"))
	case metav1.LabelSelectorOpIn:
		condition = jmescel.All(r.requirement(key, metav1.LabelSelectorOpExists), nsLabels.Has(key, values...))
	default:
		condition = jmescel.Not(nsLabels.Has(key, values...))
	}
	terms := condition.Terms()
	r.requirements[terms[len(terms)-1].CEL()] = metav1.LabelSelectorRequirement{Key: key, Operator: operator, Values: values}
	return condition
}
