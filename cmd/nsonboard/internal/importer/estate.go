package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// DefaultEstateName is what the names of an estate's Components start with, unless another is given.
const DefaultEstateName = "estate"

// estate turns the objects of many namespaces into Components that give each just what it has. The steps are:
//
//  1. generalize: a text that follows from its namespace's name or labels becomes an expression.
//  2. families: objects that do the same job become one resource, and those that are alike one variant of it.
//  3. choose: a default, and a label if one tells, say which variants a namespace gets. A table has the exceptions.
//  4. pack: the resources go into a few Components.
type estate struct {
	*Result
	name     string
	selector *metav1.LabelSelector
	// tenants are sorted by name.
	tenants []*tenant
	// params holds each label and annotation that a tenant has, by the name that it would have as a parameter.
	params map[string]*v1alpha1.Parameter
	// expressions holds each generalized text, by how a manifest writes it.
	expressions map[string]expr.Value
	// listed counts the objects that are not imported.
	listed int
}

type tenant struct {
	name   string
	params map[string]string
	// holders has, by a role's name, the subjects that its bindings give it to.
	holders map[string][]string
}

// member is one object of an estate.
type member struct {
	declared
	tenant   *tenant
	kind     schema.GroupKind
	resource v1alpha1.Resource
	// manifest is generalized. A Secret has none.
	manifest map[string]any
	notes    []string
}

// estateIn returns the namespaces of some files, if there are several. With only one Namespace, objects in others are that one's.
func estateIn(given []manifests.Namespace, objects []manifests.Object) []*corev1.Namespace {
	all := map[string]*corev1.Namespace{}
	for _, object := range objects {
		if name := object.GetNamespace(); name != "" {
			all[name] = &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}
		}
	}
	for _, ns := range given {
		all[ns.Name] = ns.Namespace
	}
	if len(given) == 1 || len(all) < 2 || len(objects) == 0 {
		return nil
	}
	return slices.Collect(maps.Values(all))
}

func (r *Result) addEstate(name string, namespaces []*corev1.Namespace, objects []manifests.Object, selector *metav1.LabelSelector) error {
	e := &estate{
		Result: r, name: cmp.Or(name, DefaultEstateName), selector: selector,
		params: map[string]*v1alpha1.Parameter{}, expressions: map[string]expr.Value{},
	}
	e.addTenants(namespaces)
	var placed []manifests.Object
	for _, object := range objects {
		switch kind := object.GroupVersionKind(); {
		case object.GetNamespace() != "" && !render.ClusterScoped(kind.GroupKind()):
			placed = append(placed, object)
		case scheme.Scheme.Recognizes(kind) && !render.ClusterScoped(kind.GroupKind()):
			return object.Origin.Errorf("metadata", "metadata.namespace: an estate's objects need one. "+
				"If kustomize sets it, import what `kubectl kustomize` prints. To take one namespace as the model, name it with --namespace")
		default:
			e.leave(declared{Object: object}, errors.New("it is in no namespace"))
		}
	}
	kept, leftOut, err := sift(placed, "")
	if err != nil {
		return err
	}
	members := e.members(kept)
	e.generalize(members)
	for _, m := range members {
		for _, subject := range subjectsOf(m.manifest) {
			m.tenant.holders[roleOf(m.manifest)] = append(m.tenant.holders[roleOf(m.manifest)], expr.JSON(subject))
		}
	}
	families, rest := e.families(members)
	for _, f := range families {
		e.choose(f)
	}
	taken := e.pack(families)
	for _, m := range rest {
		why := "few namespaces have its like"
		if m.resource.Copy != nil {
			why = "a Secret is copied only if nine in ten namespaces have the same"
		}
		e.leave(m.declared, errors.New(why))
	}
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		r.Remarks = append(r.Remarks, "left out, "+why+": "+countByKind(leftOut[why]))
	}
	if taken == 0 && len(r.Refusals) == 0 {
		return errors.New(strings.Join(append(r.Remarks, "there is no object to import in "+screen.Count(len(e.tenants), "namespace")), "\n"))
	}
	r.Remarks = append(r.Remarks, fmt.Sprintf("The Components take over %d of %s in %s.", taken, screen.Count(taken+e.listed, "object"), screen.Count(len(e.tenants), "namespace")))
	return nil
}

func (e *estate) addTenants(namespaces []*corev1.Namespace) {
	slices.SortFunc(namespaces, func(a, b *corev1.Namespace) int { return cmp.Compare(a.Name, b.Name) })
	names := map[[2]string]string{}
	for _, ns := range namespaces {
		t := &tenant{name: ns.Name, params: map[string]string{}, holders: map[string][]string{}}
		add := func(label, annotation, value string) {
			key, source := label+annotation, [2]string{label, annotation}
			if value == "" || strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || bookkeeping.MatchString("metadata.labels."+key) {
				return
			}
			if names[source] == "" {
				names[source] = identifier(key[strings.LastIndex(key, "/")+1:], func(name string) bool { return e.params[name] != nil })
				e.params[names[source]] = &v1alpha1.Parameter{Name: names[source], Label: label, Annotation: annotation, Default: new("")}
			}
			t.params[names[source]] = value
		}
		for _, key := range slices.Sorted(maps.Keys(ns.Labels)) {
			add(key, "", ns.Labels[key])
		}
		for _, key := range slices.Sorted(maps.Keys(ns.Annotations)) {
			add("", key, ns.Annotations[key])
		}
		e.tenants = append(e.tenants, t)
	}
}

// members refuses the objects that no Component of an estate can give.
func (e *estate) members(objects []declared) (members []*member) {
	for _, given := range objects {
		at, _ := slices.BinarySearchFunc(e.tenants, given.GetNamespace(), func(t *tenant, name string) int { return cmp.Compare(t.name, name) })
		kind := given.GroupVersionKind().GroupKind()
		if slices.Contains(e.unread, kind.Kind) { // there is no telling what the others have
			continue
		}
		object, res, notes, err := given.prepare(given.GetNamespace())
		if err != nil {
			e.leave(given, err)
		}
		if err != nil || res == nil {
			continue
		}
		m := &member{declared: given, tenant: e.tenants[at], kind: kind, resource: *res, manifest: object.Object, notes: notes}
		if isCopied(object) {
			m.resource.Copy = &v1alpha1.Copy{Kind: "Secret", Namespace: given.GetNamespace(), Name: given.GetName()}
			m.manifest = nil
		}
		members = append(members, m)
	}
	slices.SortStableFunc(members, func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.tenant.name, b.tenant.name), cmp.Compare(a.GetName(), b.GetName()))
	})
	return members
}

func (e *estate) leave(object declared, why error) {
	e.listed++
	place := strings.TrimPrefix(object.GetNamespace()+"/"+object.GetName(), "/")
	e.refuse(object.Origin.Titled(object.GetKind()+" "+place).Errorf("", "not imported: %v", why))
}

// contentOf tells Secrets apart, without keeping their values.
func contentOf(secret manifests.Object) string {
	return nsmeta.Digest([]byte(expr.JSON([]any{secret.Object["type"], secret.Object["data"], secret.Object["stringData"]})))
}

func countByKind(objects []manifests.Object) string {
	counts := map[string]int{}
	for _, object := range objects {
		counts[object.GetKind()]++
	}
	var parts []string
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s (%d)", kind, counts[kind]))
	}
	return strings.Join(parts, ", ")
}

// identifier returns some words as a name that CEL takes after a dot, and that is not taken.
func identifier(words string, taken func(string) bool) string {
	var name string
	for word := range strings.FieldsSeq(notInName.ReplaceAllString(words, " ")) {
		name += strings.ToUpper(word[:1]) + word[1:]
	}
	if name = name[:min(len(name), 30)]; name != "" {
		name = strings.ToLower(name[:1]) + name[1:]
	}
	if !expr.IsIdentifier(name) {
		name = "x" + name
	}
	return free(name, taken)
}

func free(wanted string, taken func(string) bool) string {
	name := wanted
	for n := 2; taken(name); n++ {
		name = fmt.Sprint(wanted, n)
	}
	return name
}
