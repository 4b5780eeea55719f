package importer

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/jmescel"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	serviceAccountPrefix = "system:serviceaccount:"
	requesterDiffers     = "Kyverno's request.userInfo is whoever created the namespace. " + v1alpha1.AnnotationRequestedBy +
		" is whoever opted it in, which in a migration is the administrator. Where no webhook saw who, as in a plan, the object is left out"
	// maxResolved stops context entries that each use the one before twice.
	maxResolved = 10_000
)

var (
	nsName         = jmescel.Text("ns.name")
	nsLabels       = jmescel.TextMap("ns.labels")
	nsAnnotations  = jmescel.TextMap("ns.annotations")
	requester      = jmescel.Text(nsAnnotations.Key(v1alpha1.AnnotationRequestedBy).CEL())
	knownRequester = requester.Unless(nsmeta.UnknownRequester)

	namespaceObject = jmescel.Record(map[string]jmescel.Value{
		"apiVersion": jmescel.Constant("v1"), "kind": jmescel.Constant("Namespace"),
		"metadata": jmescel.Record(map[string]jmescel.Value{"name": nsName, "uid": jmescel.Text("ns.uid"), "labels": nsLabels, "annotations": nsAnnotations}),
	})
	request = jmescel.Record(map[string]jmescel.Value{
		"object": namespaceObject, "name": nsName, "namespace": nsName,
		"operation": jmescel.Constant("CREATE").Differing("request.operation is taken to be CREATE. A Component follows the namespace as it is, at all times"),
		"userInfo":  jmescel.Record(map[string]jmescel.Value{"username": knownRequester.Differing(requesterDiffers)}),
	})
)

// variables is what a place in a rule can refer to. As in Kyverno, a context entry is read only if it is used.
type variables struct {
	rule    *rule
	entries []contextEntry
	element *jmescel.Value
	// defaulted is set within a variable that has a default, which also stands in for a missing ConfigMap.
	defaulted bool
}

// with adds the entries of a context, which stands at a path of the rule.
func (v variables) with(entries []contextEntry, path string) (variables, error) {
	for i, entry := range entries {
		construct := "an entry with neither variable nor configMap"
		switch {
		case entry.Variable != nil, entry.ConfigMap != nil:
			continue
		case entry.APICall != nil:
			construct = "apiCall"
		case entry.GlobalReference != nil:
			construct = "globalReference"
		case entry.ImageRegistry != nil:
			construct = "imageRegistry"
		}
		return v, v.rule.errorf(fmt.Sprintf("%s[%d]", path, i), "%s is not translated", construct)
	}
	v.entries = slices.Concat(v.entries, entries)
	return v, nil
}

func (v variables) scope() jmescel.Scope {
	return jmescel.Scope{Resolve: v.resolve, Differs: v.rule.differs}
}

func (v variables) resolve(name string) (jmescel.Value, error) {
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
	case name == "serviceAccountNamespace":
		return v.serviceAccount(2), nil
	case name == "serviceAccountName":
		return v.serviceAccount(3), nil
	default:
		return jmescel.Value{}, fmt.Errorf("the variable %s is not translated", name)
	}
}

func (v variables) serviceAccount(part int) jmescel.Value {
	v.rule.differs(requesterDiffers)
	return jmescel.Choose(requester.Like(serviceAccountPrefix+"*"), jmescel.Text(fmt.Sprintf("%s.split(':')[%d]", requester.CEL(), part)), jmescel.Constant(""))
}

func (v variables) entry(entry contextEntry) (value jmescel.Value, err error) {
	switch v.rule.resolved++; {
	case v.rule.resolved > maxResolved:
		err = fmt.Errorf("the context is used more than %d times", maxResolved)
	case entry.Variable != nil:
		value, err = v.variable(entry)
	default:
		value, err = v.configMap(entry)
	}
	if err != nil {
		return value, fmt.Errorf("context %s: %w", entry.Name, err)
	}
	return value, nil
}

func (v variables) variable(entry contextEntry) (jmescel.Value, error) {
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

func (v variables) configMap(entry contextEntry) (jmescel.Value, error) {
	r, optional := v.rule, v.defaulted
	v.defaulted = false
	namespace, err := v.constant(cmp.Or(entry.ConfigMap.Namespace, "default"))
	if err != nil {
		return jmescel.Value{}, fmt.Errorf("configMap.namespace: %w", err)
	}
	name, err := v.scope().Value(entry.ConfigMap.Name)
	if err != nil {
		return name, err
	}
	if optional { // the default then also stands in for a label that the name lacks
		name = name.Default(jmescel.Constant("none.invalid"))
	}
	r.noteGuards(without(guards(name), r.condition.Terms()))
	r.lookupGuards = append(r.lookupGuards, guards(name)...)

	ref := v1alpha1.LookupRef{APIVersion: "v1", Kind: "ConfigMap", Namespace: namespace, Name: fmt.Sprint(name.Template())}
	at := slices.IndexFunc(r.lookups, func(l v1alpha1.Lookup) bool { return l.Ref == ref })
	if at < 0 {
		at, r.lookups = len(r.lookups), append(r.lookups, v1alpha1.Lookup{Name: r.lookupName(entry.Name), Ref: ref, Optional: true})
	}
	if !optional {
		r.lookups[at].Optional = false
		r.differs("where the ConfigMap " + entry.Name + ", or a key that an object takes from it, is missing, the part fails and nothing is removed")
	}
	if r.Generate.Synchronize {
		r.differs("Kyverno reads a ConfigMap when the rule runs. Here an edit of it reaches every namespace at once")
	}
	return jmescel.ConfigMap(r.lookups[at].Name), nil
}

func (r *rule) lookupName(wanted string) string {
	name := wanted
	for n := 1; !jmescel.IsIdentifier(name) || slices.ContainsFunc(r.lookups, func(l v1alpha1.Lookup) bool { return l.Name == name }); n++ {
		name = fmt.Sprint("configMap", n)
	}
	return name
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
