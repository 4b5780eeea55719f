package importer

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// generation is the translation of one target.
type generation struct {
	target
	variables
	path string
	res  resource
	errs []error
}

// addTarget adds the resources for a generate, or for an entry of its foreach.
func (r *clusterRule) addTarget(t target, names variables, path string, base resource) error {
	if base.condition.Is(false) {
		return nil
	}
	g := &generation{target: t, variables: names, path: path, res: base}
	g.res.overwrites = r.synchronized
	g.res.name, g.res.namespace = g.value("name", t.Name), g.value("namespace", t.Namespace)
	switch {
	case t.Clone.Name != "":
		g.clone()
	case len(t.CloneList.Kinds) > 0:
		g.cloneList()
	default: // with no data, Kyverno makes an object with only a name
		g.data()
	}
	return cmp.Or(g.errs...)
}

func (g *generation) check(field string, err error) {
	if err != nil {
		g.errs = append(g.errs, g.rule.errorf(below(g.path, field), "%v", err))
	}
}

func (g *generation) value(field, text string) expr.Value {
	value, err := g.scope().Value(text)
	g.check(field, err)
	g.res.needs = append(g.res.needs, value.Needs()...)
	return value
}

func (g *generation) fixed(field, text string) string {
	constant, err := g.constant(text)
	g.check(field, err)
	return constant
}

func (g *generation) data() {
	manifest, _ := mapTexts(g.Data, "data",
		func(field, text string) any { return g.value(field, text).Template() },
		func(field, key string) string { return g.value(field, key).Interpolated() },
	).(map[string]any)
	manifest["apiVersion"], manifest["kind"] = g.kind().ToAPIVersionAndKind()
	g.check("data", g.rule.addManifest(g.res, manifest))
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

func (g *generation) clone() {
	source := g.copyOf("clone", path.Join(g.APIVersion, g.Kind), g.Clone.Namespace)
	source.Name = g.fixed("clone.name", g.Clone.Name)
	g.check("clone", g.rule.addCopy(g.res, source))
}

func (g *generation) cloneList() {
	for _, kind := range g.CloneList.Kinds {
		source := g.copyOf("cloneList", kind, g.CloneList.Namespace)
		source.Selector = cmp.Or(g.CloneList.Selector, &metav1.LabelSelector{})
		g.check("cloneList", g.rule.addCopy(g.res, source))
	}
}

func (g *generation) copyOf(field, kind, namespace string) *v1alpha1.Copy {
	return &v1alpha1.Copy{Kind: strings.TrimPrefix(g.fixed(field, kind), "v1/"), Namespace: g.fixed(field+".namespace", namespace)}
}
