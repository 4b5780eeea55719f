package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// maxResolved stops context entries that each use the one before twice.
const maxResolved = 10_000

// variables is what a place in a rule can refer to. As in Kyverno, a context entry is read only if it is used.
type variables struct {
	rule    *clusterRule
	entries []contextEntry
	element *expr.Value
	// defaulted is set within a variable that has a default, which also stands in for a missing ConfigMap.
	defaulted bool
}

func (v variables) with(entries []contextEntry) variables {
	v.entries = slices.Concat(v.entries, entries)
	return v
}

func (v variables) scope() expr.Scope {
	return expr.Scope{Resolve: v.resolve, Differs: v.rule.differs}
}

func (v variables) resolve(name string) (expr.Value, error) {
	for i, entry := range slices.Backward(v.entries) {
		if entry.Name == name {
			v.entries = v.entries[:i]
			return v.entry(entry)
		}
	}
	switch {
	case name == "request":
		return request, nil
	case (name == "element" || name == "element0") && v.element != nil:
		return *v.element, nil
	case name == "serviceAccountNamespace", name == "serviceAccountName":
		return expr.Value{}, errCreator
	default:
		return expr.Value{}, fmt.Errorf("the variable %s is not translated", name)
	}
}

func (v variables) entry(entry contextEntry) (value expr.Value, err error) {
	switch v.rule.resolved++; {
	case v.rule.resolved > maxResolved:
		err = fmt.Errorf("the context is used more than %d times", maxResolved)
	case entry.Variable != nil:
		value, err = v.variable(entry)
	case entry.ConfigMap != nil:
		value, err = v.configMap(entry)
	default:
		err = errors.New("only variable and configMap are translated, and no apiCall, globalReference or imageRegistry")
	}
	if err != nil {
		return value, fmt.Errorf("context %s: %w", entry.Name, err)
	}
	return value, nil
}

func (v variables) variable(entry contextEntry) (expr.Value, error) {
	given := entry.Variable
	fallback, err := v.scope().Value(given.Default)
	if err != nil {
		return fallback, err
	}
	value, err := v.scope().Value(given.Value)
	switch {
	case err != nil:
		return value, err
	case given.JMESPath != "" && given.Value != nil:
		value, err = v.scope().Query(given.JMESPath, new(value))
	case given.JMESPath != "":
		v.defaulted = v.defaulted || given.Default != nil
		value, err = v.scope().Query(given.JMESPath, nil)
	}
	if err != nil || given.Default == nil {
		return value.Required(), err
	}
	return value.Default(fallback), nil
}

func (v variables) configMap(entry contextEntry) (expr.Value, error) {
	r, optional := v.rule, v.defaulted
	v.defaulted = false
	namespace, err := v.constant(cmp.Or(entry.ConfigMap.Namespace, "default"))
	if err != nil {
		return expr.Value{}, fmt.Errorf("configMap.namespace: %w", err)
	}
	name, err := v.scope().Value(entry.ConfigMap.Name)
	if err != nil {
		return name, err
	}
	if optional { // the default then also stands in for a label that the name lacks
		name = name.Default(expr.Constant("none.invalid"))
	}
	if name.CanFail() {
		r.differs("the ConfigMap " + entry.Name + " has no name unless " + source(name.Needs()...) + ". Elsewhere none of the rule's objects is made")
		r.lookupNeeds = append(r.lookupNeeds, name.Needs()...)
	}
	ref := v1alpha1.LookupRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: name.Interpolated()}
	return expr.ConfigMap(r.lookup(entry.Name, ref, optional)), nil
}

// constant translates a field that says where something is read from, or what kind it is.
func (v variables) constant(text string) (string, error) {
	value, err := v.scope().Value(text)
	if err != nil {
		return "", err
	}
	constant, ok := value.ConstantText()
	if !ok {
		return "", fmt.Errorf("%s: in a Component this must be the same for every namespace", text)
	}
	return constant, nil
}
