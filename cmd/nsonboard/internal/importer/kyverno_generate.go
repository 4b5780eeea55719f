package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/jmescel"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	ownNamespace  = "${ns.name}"
	labelsDiffer  = "a clone carries its source's labels and annotations. A copy has only those that are given here"
	fieldsDiffer  = "Kyverno also takes away the fields that others add. Here only the manifest's own are put back"
	outlivesMatch = "Kyverno deletes the object when its namespace stops matching. Here it stays"
)

// generation is the translation of one target.
type generation struct {
	target
	variables
	path string
	// needs is what its variables need of a namespace.
	needs []jmescel.Value
	errs  []error
}

// addTarget adds the resources for a generate, or for an entry of its foreach.
func (r *rule) addTarget(t target, names variables, path string, base resource) error {
	if base.condition.Is(false) {
		return nil
	}
	g := &generation{target: t, variables: names, path: path}
	var made []resource
	switch {
	case t.Clone.Name != "":
		made = g.clone()
	case len(t.CloneList.Kinds) > 0:
		made = g.cloneList()
	case t.Data != nil:
		made = g.data()
	default:
		return r.errorf(path, "it has no data, clone or cloneList")
	}
	if len(g.errs) > 0 {
		return g.errs[0]
	}
	r.noteGuards(without(g.needs, jmescel.All(r.condition, base.condition).Terms()))
	for _, res := range made {
		res.Adopt, res.list, res.condition = true, base.list, jmescel.All(base.condition, jmescel.All(g.needs...))
		if !r.Generate.Synchronize {
			res.Mode, res.Prune = v1alpha1.ModeInitial, nil
		} else if res.Prune != nil && !*res.Prune && !jmescel.All(r.condition, res.condition).Is(true) {
			r.differs(outlivesMatch)
		}
		r.resources = append(r.resources, res)
	}
	return nil
}

func (g *generation) check(field string, err error) {
	if err != nil {
		g.errs = append(g.errs, g.rule.errorf(below(g.path, field), "%v", err))
	}
}

func (g *generation) template(field, text string) any {
	value, err := g.scope().Value(text)
	g.check(field, err)
	g.needs = append(g.needs, guards(value)...)
	return value.Template()
}

func (g *generation) text(field, text string) string { return fmt.Sprint(g.template(field, text)) }

func (g *generation) fixed(field, text string) string {
	constant, err := g.constant(text)
	g.check(field, err)
	return constant
}

func (g *generation) data() []resource {
	given := maps.Clone(g.Data)
	metadata, _ := given["metadata"].(map[string]any)
	given["metadata"] = map[string]any{ // generate's name and namespace win
		"labels": metadata["labels"], "annotations": metadata["annotations"], "finalizers": metadata["finalizers"], "ownerReferences": metadata["ownerReferences"],
	}
	manifest, _ := mapTexts(given, "data", g.template, g.text).(map[string]any)
	dropFields(manifest, "", func(path string, value any) bool { return value == nil || path == "status" })

	kind := g.kind()
	manifest["apiVersion"], manifest["kind"] = kind.ToAPIVersionAndKind()
	metadata, _ = manifest["metadata"].(map[string]any)
	name, namespace := g.text("name", g.Name), g.text("namespace", g.Namespace)
	metadata["name"] = name
	switch namespaced := !render.ClusterScoped(kind.GroupKind()); {
	case namespaced && namespace == "" && scheme.Scheme.Recognizes(kind):
		g.check("namespace", errors.New("it is missing"))
	case namespaced && namespace != "" && namespace != ownNamespace:
		metadata["namespace"], name = namespace, namespace+"/"+name
	}
	if metadata["labels"] == nsLabels.Template() || metadata["annotations"] == nsAnnotations.Template() {
		g.check("data.metadata", errors.New("a namespace's labels or annotations as a whole include nsonboard's own; name the keys"))
	}
	notes, err := dropUnknownFields(manifest)
	g.check("data", err)
	if kind.Kind == "Secret" && kind.Group == "" {
		notes = append(notes, "as in the policy, the Secret's values stand in the manifest. A copy would keep them out")
	}
	res := resource{object: kind.Kind + " " + name}
	if generate := g.rule.Generate; generate.Synchronize {
		keepClosed(manifest)
		notes, res.Prune = append(notes, fieldsDiffer), new(!generate.OrphanDownstreamOnPolicyDelete)
		if render.HoldsData(kind.GroupKind()) {
			notes, res.Prune = append(notes, "Kyverno may delete the "+kind.Kind+". It holds data, so here it is never deleted"), nil
		}
	}
	for _, note := range notes {
		g.rule.differs(note)
	}
	res.Manifest, err = encode(manifest)
	g.check("data", err)
	return []resource{res}
}

var stableVersion = regexp.MustCompile(`^v\d$`)

// kind finds the apiVersion that older policies leave out.
func (g *generation) kind() schema.GroupVersionKind {
	inData := func(key string) string { text, _ := g.Data[key].(string); return text }
	apiVersion, kind := g.fixed("apiVersion", cmp.Or(g.APIVersion, inData("apiVersion"))), g.fixed("kind", cmp.Or(g.Kind, inData("kind")))
	if apiVersion != "" {
		return schema.FromAPIVersionAndKind(apiVersion, kind)
	}
	known := slices.DeleteFunc(slices.Collect(maps.Keys(scheme.Scheme.AllKnownTypes())), func(k schema.GroupVersionKind) bool {
		return k.Kind != kind || !stableVersion.MatchString(k.Version)
	})
	if len(known) == 0 {
		g.check("apiVersion", fmt.Errorf("it is missing, and %q is none of Kubernetes' own kinds", kind))
		return schema.GroupVersionKind{}
	}
	return slices.MinFunc(known, func(a, b schema.GroupVersionKind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(b.Version, a.Version))
	})
}

func (g *generation) clone() []resource {
	source := g.copyOf("clone", path.Join(g.APIVersion, g.Kind), g.Clone.Namespace)
	source.Name = g.fixed("clone.name", g.Clone.Name)
	name := g.text("name", g.Name)
	if name != source.Name {
		source.As = name
	}
	if g.rule.Generate.Synchronize {
		g.rule.differs("Kyverno deletes a clone when its source is deleted. Here the copy stays, and the part fails")
	}
	return []resource{{Resource: v1alpha1.Resource{Copy: source, Prune: new(false)}, object: source.Kind + " " + name}}
}

// cloneList's copies go with their sources, but outlive the policy.
func (g *generation) cloneList() (made []resource) {
	if g.rule.Generate.Synchronize {
		g.rule.removalPolicy = v1alpha1.RemovalOrphan
		if !g.rule.condition.Is(true) {
			g.rule.differs(outlivesMatch)
		}
	}
	for _, kind := range g.CloneList.Kinds {
		source := g.copyOf("cloneList", kind, g.CloneList.Namespace)
		source.Selector = cmp.Or(g.CloneList.Selector, &metav1.LabelSelector{})
		source.Labels = source.Selector.MatchLabels
		object := fmt.Sprintf("the copies of each %s in %s with %s", source.Kind, source.Namespace, metav1.FormatLabelSelector(source.Selector))
		made = append(made, resource{Resource: v1alpha1.Resource{Copy: source, Prune: new(true)}, object: object})
	}
	return made
}

func (g *generation) copyOf(field, kind, namespace string) *v1alpha1.Copy {
	if kind = strings.TrimPrefix(g.fixed(field, kind), "v1/"); kind != "Secret" && kind != "ConfigMap" {
		g.check(field, fmt.Errorf("only a Secret or a ConfigMap can be copied, and no %s; write it as data", kind))
	}
	if g.text("namespace", g.Namespace) != ownNamespace {
		g.check("namespace", fmt.Errorf("a %s is translated only into the namespace that triggers it", field))
	}
	g.rule.differs(labelsDiffer)
	return &v1alpha1.Copy{Kind: kind, Namespace: g.fixed(field+".namespace", namespace)}
}
