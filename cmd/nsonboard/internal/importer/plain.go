package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// plainImport turns the objects of one namespace into a Component that gives the like to all.
type plainImport struct {
	*Result
	*draft
	// namespace is empty if the objects name none.
	namespace     string
	clusterScoped []schema.GroupKind
}

func (r *Result) addManifests(objects []manifests.Object, files *manifests.Set, o Options) error {
	if r.isTaken(o.Name) {
		return fmt.Errorf("--name: a policy's Component is called %s already", o.Name)
	}
	m := &plainImport{
		Result: r, draft: &draft{name: o.Name}, namespace: o.Namespace, clusterScoped: files.ClusterScoped,
	}
	if m.namespace == "" {
		m.findNamespace(objects, files.Namespaces)
	}
	var own []manifests.Object
	for _, ns := range files.Namespaces {
		content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ns.Namespace)
		if err != nil {
			return ns.Origin.Errorf("", "%v", err)
		}
		own = append(own, manifests.Object{Unstructured: &unstructured.Unstructured{Object: content}, Origin: ns.Origin})
	}
	return m.addAll(append(own, objects...))
}

// findNamespace takes the only Namespace in the files, or else the only one that objects are in. More are an estate.
func (m *plainImport) findNamespace(objects []manifests.Object, namespaces []manifests.Namespace) {
	placed := slices.IndexFunc(objects, func(object manifests.Object) bool { return object.GetNamespace() != "" })
	switch {
	case len(namespaces) == 1:
		m.namespace = namespaces[0].Name
	case placed >= 0:
		m.namespace = objects[placed].GetNamespace()
		if slices.ContainsFunc(objects, func(object manifests.Object) bool { return object.GetNamespace() == "" }) {
			m.note(m.draft, manifests.Origin{}, "", "namespace "+m.namespace, "it is taken to stand for each tenant's; --namespace chooses another")
		}
	case slices.ContainsFunc(objects, refersToNamespace):
		m.note(m.draft, manifests.Origin{}, "", "no metadata.namespace", "each namespace that the objects refer to stays as it is; --namespace says which one stands for each tenant's")
	}
}

func (m *plainImport) addAll(objects []manifests.Object) error {
	declared, leftOut, err := sift(objects, m.namespace)
	if err != nil {
		return err
	}
	for _, object := range declared {
		if m.add(object); len(m.spec.Resources) > maxResources {
			return object.Origin.Errorf("", "a Component takes at most %d resources; import the objects in parts", maxResources)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		var titles []string
		for _, object := range leftOut[why] {
			titles = append(titles, title(object))
		}
		m.note(m.draft, manifests.Origin{}, "", "left out, "+why, strings.Join(titles, ", "))
	}
	if len(m.spec.Resources) > 0 {
		m.drafts = append(m.drafts, m.draft)
	} else if len(m.Refusals) == 0 {
		return errors.New(strings.Join(append(m.Remarks, "there is no object to import for "+m.name+"; Kyverno policies take no --name"), "\n"))
	}
	return nil
}

func (m *plainImport) add(object declared) {
	res, notes, err := m.resource(object)
	if err == nil && res != nil {
		err = check(v1alpha1.ComponentSpec{Resources: []v1alpha1.Resource{*res}})
	}
	if err != nil {
		m.refuse(object.Origin.Errorf("", "not imported: %v", err))
		return
	}
	if res != nil {
		m.spec.Resources = append(m.spec.Resources, *res)
	}
	for _, text := range notes {
		m.note(m.draft, object.Origin.Titled(""), "", title(object.Object), text)
	}
}

// resource returns nil for an object that every namespace has anyway.
func (m *plainImport) resource(given declared) (*v1alpha1.Resource, []string, error) {
	object, res, notes, err := given.prepare(m.namespace)
	if res == nil || err != nil {
		return nil, nil, err
	}
	if isCopied(object) {
		return m.copy(res, object)
	}
	manifest, renamed := m.generalize(object)
	named, kind := unstructured.Unstructured{Object: manifest}, object.GroupVersionKind().GroupKind()
	elsewhere := object.GetNamespace() != "" || render.ClusterScoped(kind) || slices.Contains(m.clusterScoped, kind)
	if shared := elsewhere && !strings.Contains(named.GetName()+named.GetNamespace(), ownNamespace); shared && len(renamed) > 0 {
		notes = append(notes, fmt.Sprintf("all namespaces would share it but differ in %s, so all but one would fail; put %s into its name", strings.Join(renamed, ", "), ownNamespace))
	} else if shared {
		notes = append(notes, "it is outside the namespace, so all namespaces share it, and must render it alike")
	}
	if len(renamed) == 0 && !reflect.DeepEqual(manifest, object.Object) { // all that changed is escapes
		manifest, res.Literal = object.Object, true
	}
	res.Manifest = encode(manifest)
	return res, append(notes, m.noteRenamed(renamed)...), nil
}

// copy keeps a Secret's values out, and its annotations too, since some tools put the whole object in one.
func (m *plainImport) copy(res *v1alpha1.Resource,
	secret *unstructured.Unstructured) (*v1alpha1.Resource, []string, error) {
	if secret.GetNamespace() != "" {
		return nil, nil, fmt.Errorf("a Secret becomes a copy, which cannot go into the namespace %s", secret.GetNamespace())
	}
	res.Copy = &v1alpha1.Copy{Kind: "Secret", Namespace: cmp.Or(m.namespace, "default"), Name: secret.GetName()}
	notes := []string{fmt.Sprintf("every namespace gets a copy of %s/%s, which must exist; its values are not imported", res.Copy.Namespace, res.Copy.Name)}
	if keys := slices.Sorted(maps.Keys(secret.GetAnnotations())); len(keys) > 0 {
		notes = append(notes, "its annotations are left out, since they may hold its values: "+strings.Join(keys, ", "))
	}
	outline := &unstructured.Unstructured{}
	outline.SetName(secret.GetName())
	outline.SetLabels(secret.GetLabels())
	var renamed []string
	outline.Object, renamed = m.generalize(outline)
	if res.Copy.Labels = outline.GetLabels(); outline.GetName() != res.Copy.Name {
		res.Copy.As = outline.GetName()
	}
	return res, append(notes, m.noteRenamed(renamed)...), nil
}
