package importer

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	ownNamespace     = "${ns.name}"
	operationsDiffer = "Kyverno tells the operations CREATE and UPDATE apart. A Component follows the namespace as it is, at all times"
	olderOnesDiffer  = "without generateExisting, Kyverno passed over the namespaces that are older than the policy. They get the objects too"
)

var (
	nsName        = expr.Text("ns.name")
	nsLabels      = expr.TextMap("ns.labels")
	nsAnnotations = expr.TextMap("ns.annotations")

	errCreator = errors.New("nsonboard knows who opted a namespace in, which in a migration is the administrator, and not who created it")

	// namespaceObject is never being deleted, since no part runs in one that is.
	namespaceObject = expr.Record(map[string]expr.Value{
		"apiVersion": expr.Constant("v1"), "kind": expr.Constant("Namespace"),
		"status": expr.Record(map[string]expr.Value{"phase": expr.Constant("Active")}),
		"metadata": expr.Record(map[string]expr.Value{
			"name": nsName, "uid": expr.Text("ns.uid"), "labels": nsLabels, "annotations": nsAnnotations,
			"deletionTimestamp": expr.Absent(),
		}),
	})
	request = expr.Record(map[string]expr.Value{
		"object": namespaceObject, "name": nsName, "namespace": nsName, "dryRun": expr.Constant(false),
		"kind":      expr.Constant(map[string]any{"group": "", "version": "v1", "kind": "Namespace"}),
		"operation": expr.Constant("CREATE").Differing("request.operation is taken to be CREATE. A Component follows the namespace as it is, at all times"),
		"userInfo":  expr.Refused(errCreator),
	})
)

// rule is the translation of a ClusterPolicy's generate rule, or of a whole GeneratingPolicy.
//
// Where a variable is missing, Kyverno's rule fails, and makes and deletes nothing. If the rule is synchronized, the
// part fails there too, since an object that it left out would be deleted. Any other deletes nothing, and leaves it out.
type rule struct {
	// name is empty for a GeneratingPolicy.
	name   string
	origin manifests.Origin
	path   string

	synchronized, orphans bool
	// condition says which namespaces the rule is for. Those of its terms that a label selector can hold are in requirements.
	condition    expr.Value
	requirements map[string]metav1.LabelSelectorRequirement
	resources    []resource
	lookups      []v1alpha1.Lookup
	tables       map[string]any
	notes        []string
}

func newRule(origin manifests.Origin, name, path string) *rule {
	return &rule{name: name, origin: origin, path: path, requirements: map[string]metav1.LabelSelectorRequirement{}}
}

func (r *rule) errorf(field, format string, args ...any) error {
	return r.origin.Errorf(below(r.path, field), "%s", strings.TrimPrefix(field+": ", ": ")+fmt.Sprintf(format, args...))
}

func (r *rule) differs(how string) {
	if !slices.Contains(r.notes, how) {
		r.notes = append(r.notes, how)
	}
}

// lookup returns the lookup for an object, which is optional only if each use of it is.
func (r *rule) lookup(wanted string, ref v1alpha1.LookupRef, optional bool) string {
	at := slices.IndexFunc(r.lookups, func(l v1alpha1.Lookup) bool { return l.Ref == ref })
	if at < 0 {
		name := wanted
		for n := 1; !expr.IsIdentifier(name) || slices.ContainsFunc(r.lookups, func(l v1alpha1.Lookup) bool { return l.Name == name }); n++ {
			name = fmt.Sprint("object", n)
		}
		at, r.lookups = len(r.lookups), append(r.lookups, v1alpha1.Lookup{Name: name, Ref: ref, Optional: true})
	}
	if !optional {
		r.lookups[at].Optional = false
		r.differs(fmt.Sprintf("where the %s %s/%s is missing, the part fails, even if the rule would not have read it", ref.Kind, ref.Namespace, ref.Name))
	}
	if r.synchronized {
		r.differs("Kyverno reads a " + ref.Kind + " when the rule runs. Here an edit of it reaches every namespace at once")
	}
	return r.lookups[at].Name
}

// makes returns where a resource gives its object, and is false where the rule fails.
func (r *rule) makes(res resource) expr.Value {
	return expr.All(r.condition.Lenient(), res.condition.Lenient(), expr.All(res.needs...))
}

// needs returns what the rule needs of a namespace that it does not pass over.
func (r *rule) needs() []expr.Value {
	needs := r.condition.Needs()
	for _, res := range r.resources {
		needs = slices.Concat(needs, res.condition.Needs(), expr.Without(res.needs, res.condition.Lenient().Terms()))
		if res.list != nil {
			needs = append(needs, res.list.Needs()...)
		}
	}
	sure := slices.DeleteFunc(slices.Clone(r.condition.Terms()), expr.Value.CanFail)
	return expr.Without(expr.All(needs...).Terms(), sure)
}

func (r *rule) fails() bool { return r.synchronized && len(r.needs()) > 0 }

// settle decides what a failure and the policy's deletion do. It comes last, once the resources are known.
func (r *rule) settle() {
	if needs := source(r.needs()...); r.fails() {
		r.differs("Kyverno fails unless " + needs + ", and deletes nothing. " +
			"There the part fails too, and makes none of its objects. To pass such a namespace over, add that condition")
	} else if needs != "" {
		r.differs("Kyverno reports an error unless " + needs + ". Such a namespace goes without the object here too, but nothing fails")
	}
	if !r.synchronized {
		r.condition = r.condition.Lenient()
		for i := range r.resources {
			r.resources[i].passOver()
		}
	}
	// An object that every namespace always has can go only with its policy.
	if r.orphans = r.orphans && r.synchronized; r.orphans && r.condition.Is(true) && !slices.ContainsFunc(r.resources, resource.varies) {
		r.orphans = false
		for i := range r.resources {
			r.resources[i].Prune = new(false)
		}
	}
	if r.orphans && len(r.lookups) > 0 {
		r.differs("Kyverno deletes the object when its namespace stops matching. Here it stays")
	}
}
