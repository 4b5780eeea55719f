package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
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

// resource lacks its when and forEach, which depend on the other rules of its Component.
type resource struct {
	v1alpha1.Resource
	condition expr.Value
	list      *expr.Value
	// needs is what its object needs of a namespace.
	needs []expr.Value

	kind            string
	name, namespace expr.Value
	// overwrites means that it takes the place of an earlier one of the same name.
	overwrites bool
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

// addManifest takes the manifest of a resource that has its name and namespace.
func (r *rule) addManifest(res resource, manifest map[string]any) error {
	object := unstructured.Unstructured{Object: manifest}
	kind := object.GroupVersionKind()
	given, ok := manifest["metadata"].(map[string]any)
	if !ok && manifest["metadata"] != nil {
		return errors.New("metadata is translated only if it is written out")
	}
	metadata := map[string]any{"name": res.name.Interpolated()}
	for _, key := range []string{"labels", "annotations", "finalizers", "ownerReferences"} {
		metadata[key] = given[key]
	}
	manifest["metadata"], res.kind = metadata, kind.Kind
	dropFields(manifest, "", func(path string, value any) bool { return value == nil || path == "status" })
	switch namespace := res.namespace.Interpolated(); {
	case render.ClusterScoped(kind.GroupKind()):
		res.namespace = expr.Constant("")
	case namespace == "" && scheme.Scheme.Recognizes(kind):
		return errors.New("the namespace is missing")
	case namespace != "" && namespace != ownNamespace:
		metadata["namespace"] = namespace
	}
	if metadata["labels"] == nsLabels.Template() || metadata["annotations"] == nsAnnotations.Template() {
		return errors.New("a namespace's labels or annotations as a whole include nsonboard's own; name the keys")
	}
	notes, err := dropUnknownFields(manifest)
	if err != nil {
		return err
	}
	if kind.GroupKind().String() == "Secret" {
		notes = append(notes, "as in the policy, the Secret's values stand in the manifest. A copy would keep them out")
	}
	if r.synchronized {
		keepClosed(manifest)
		notes = append(notes, "Kyverno also takes away the fields that others add. Here only the manifest's own are put back")
	}
	if res.Prune = new(true); render.HoldsData(kind.GroupKind()) {
		if res.Prune = nil; r.synchronized {
			notes = append(notes, "Kyverno may delete the "+kind.Kind+". It holds data, so here it is never deleted")
		}
	}
	for _, note := range notes {
		r.differs(note)
	}
	res.Manifest = encode(manifest)
	r.add(res)
	return nil
}

// addCopy takes a source with a name, or with a selector.
func (r *rule) addCopy(res resource, source *v1alpha1.Copy) error {
	if source.Kind != "Secret" && source.Kind != "ConfigMap" {
		return fmt.Errorf("only a Secret or a ConfigMap can be copied, and no %s; write the object out", source.Kind)
	}
	if res.namespace.Interpolated() != ownNamespace {
		return errors.New("a clone is translated only into the namespace that triggers it")
	}
	r.differs("a clone carries its source's labels and annotations. A copy has only those that are given here")
	if source.Selector != nil {
		source.Labels, res.name = source.Selector.MatchLabels, expr.Text("source")
	} else {
		r.differs("without its source, a copy stays as it is, and the part fails and makes nothing")
	}
	if name := res.name.Interpolated(); source.Selector == nil && name != source.Name {
		source.As = name
	}
	res.Copy, res.kind, res.Prune = source, source.Kind, new(true)
	r.add(res)
	return nil
}

func (r *rule) add(res resource) {
	if res.Adopt = true; !r.synchronized {
		res.Mode, res.Prune = v1alpha1.ModeInitial, nil
	}
	r.resources = append(r.resources, res)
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

func (res *resource) passOver() {
	res.condition = expr.All(res.condition.Lenient(), expr.All(res.needs...))
	if res.list != nil {
		res.list = new(res.list.Default(expr.Constant([]any{})))
	}
}

func (res resource) isMany() bool {
	return res.list != nil || res.Copy != nil && res.Copy.Selector != nil
}

// varies reports whether a namespace can lose the object while the rule is still for it.
func (res resource) varies() bool {
	return res.isMany() || !res.condition.Is(true) || strings.Contains(strings.ReplaceAll(res.title(), ownNamespace, ""), "${")
}

func (res resource) title() string {
	if res.Copy != nil && res.Copy.Selector != nil {
		return fmt.Sprintf("the copies of each %s in %s with %s", res.kind, res.Copy.Namespace, metav1.FormatLabelSelector(res.Copy.Selector))
	}
	place := strings.TrimPrefix(cmp.Or(res.namespace.Interpolated(), ownNamespace)+"/", ownNamespace+"/")
	return res.kind + " " + place + res.name.Interpolated()
}
