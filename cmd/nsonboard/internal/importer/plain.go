package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/manifests"
	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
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
	// scaled holds the titles of the objects that an autoscaler sets the replicas of.
	scaled []string
}

func (r *Result) addManifests(objects []manifests.Object, files *manifests.Set, o Options) error {
	if r.isTaken(o.Name) {
		return fmt.Errorf("--name: a policy's Component is called %s already", o.Name)
	}
	m := &plainImport{
		Result: r, draft: &draft{name: o.Name}, namespace: o.Namespace, clusterScoped: files.ClusterScoped,
	}
	if m.namespace == "" {
		if err := m.findNamespace(objects, files.Namespaces); err != nil {
			return err
		}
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

// findNamespace takes the only Namespace in the files, or else the one that most objects are in.
func (m *plainImport) findNamespace(objects []manifests.Object, namespaces []manifests.Namespace) error {
	counts := map[string]int{}
	for _, object := range objects {
		counts[object.GetNamespace()]++
	}
	unplaced := counts[""]
	delete(counts, "")
	names := slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })
	switch {
	case len(namespaces) == 1:
		m.namespace = namespaces[0].Name
	case len(names) > 1 && counts[names[0]] == counts[names[1]]:
		return fmt.Errorf("the objects are in the namespaces %s: say with --namespace which one stands for each tenant's", screen.Names(names, false))
	case len(names) > 0:
		if m.namespace = names[0]; len(names) > 1 || unplaced > 0 {
			m.note(m.draft, manifests.Origin{}, "", "namespace "+m.namespace, "it is taken to stand for each tenant's; --namespace chooses another")
		}
	case slices.ContainsFunc(objects, refersToNamespace):
		m.note(m.draft, manifests.Origin{}, "", "no metadata.namespace", "each namespace that the objects refer to stays as it is; --namespace says which one stands for each tenant's")
	}
	return nil
}

func (m *plainImport) addAll(objects []manifests.Object) error {
	for _, object := range objects {
		if target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef"); object.GetKind() == "HorizontalPodAutoscaler" {
			m.scaled = append(m.scaled, target["kind"]+" "+target["name"])
		}
	}
	leftOut, seen := map[string][]string{}, map[string]manifests.Object{}
	for _, object := range objects {
		key := fmt.Sprint(object.GroupVersionKind().GroupKind(), cmp.Or(object.GetNamespace(), m.namespace), "/", object.GetName())
		if why := whyLeftOut(object.Unstructured); why != "" {
			leftOut[why] = append(leftOut[why], title(object))
		} else if earlier, twice := seen[key]; !twice {
			seen[key] = object
			m.add(object)
		} else if !reflect.DeepEqual(earlier.Object, object.Object) {
			return object.Origin.Errorf("metadata.name", "it comes twice, and differs")
		}
		if len(m.spec.Resources) > maxResources {
			return object.Origin.Errorf("", "a Component takes at most %d resources; import the objects in parts", maxResources)
		}
	}
	for _, why := range slices.Sorted(maps.Keys(leftOut)) {
		m.note(m.draft, manifests.Origin{}, "", "left out, "+why, strings.Join(leftOut[why], ", "))
	}
	if len(m.spec.Resources) > 0 {
		m.drafts = append(m.drafts, m.draft)
	} else if len(m.Refusals) == 0 {
		return errors.New(strings.Join(append(m.Remarks, "there is no object to import for "+m.name+"; Kyverno policies take no --name"), "\n"))
	}
	return nil
}

func (m *plainImport) add(object manifests.Object) {
	res, notes, err := m.resource(object.DeepCopy())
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
		m.note(m.draft, object.Origin.Titled(""), "", title(object), text)
	}
}

// resource returns nil for an object that every namespace has anyway.
func (m *plainImport) resource(object *unstructured.Unstructured) (res *v1alpha1.Resource, notes []string, err error) {
	res, kind := &v1alpha1.Resource{Adopt: true}, object.GroupVersionKind().GroupKind()
	if kind.String() == "Job.batch" || object.GetAnnotations()[helmHook] != "" {
		res.Mode, notes = v1alpha1.ModeInitial, []string{"it is made once for each namespace, and never again"}
	}
	notes = append(notes, tidy(object, slices.Contains(m.scaled, object.GetKind()+" "+object.GetName()))...)
	if object.GetNamespace() == m.namespace {
		object.SetNamespace("")
	}
	switch {
	case isToken(object): // Kubernetes fills it, and a copy would hand out one namespace's token
		delete(object.Object, "data")
		delete(object.Object, "stringData")
		object.SetAnnotations(map[string]string{corev1.ServiceAccountNameKey: object.GetAnnotations()[corev1.ServiceAccountNameKey]})
	case kind.String() == "Secret":
		return m.copy(res, object)
	case kind.String() == "Namespace" && object.GetName() == m.namespace:
		delete(object.Object, "spec")
		fallthrough
	case isDefaultAccount(object):
		if isBare(object) {
			return nil, nil, nil
		}
		res, notes = &v1alpha1.Resource{Mode: v1alpha1.ModePatch}, append(notes, "every namespace has its own already, so these fields are a Patch of that")
	case res.Mode == "":
		keepClosed(object.Object)
	}
	dropped, err := dropUnknownFields(object.Object)
	if err != nil {
		return nil, nil, err
	}
	manifest, renamed := m.generalize(object)
	named := unstructured.Unstructured{Object: manifest}
	elsewhere := object.GetNamespace() != "" || render.ClusterScoped(kind) || slices.Contains(m.clusterScoped, kind)
	if shared := elsewhere && !strings.Contains(named.GetName()+named.GetNamespace(), ownNamespace); shared && len(renamed) > 0 {
		notes = append(notes, fmt.Sprintf("all namespaces would share it but differ in %s, so all but one would fail; put %s into its name", strings.Join(renamed, ", "), ownNamespace))
	} else if shared {
		notes = append(notes, "it is outside the namespace, so all namespaces share it, and must render it alike")
	}
	if len(renamed) == 0 && !reflect.DeepEqual(manifest, object.Object) { // all that changed is escapes
		manifest, res.Literal = object.Object, true
	}
	res.Manifest, err = encode(manifest)
	return res, slices.Concat(notes, dropped, m.noteRenamed(renamed)), err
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
