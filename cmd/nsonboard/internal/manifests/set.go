package manifests

import (
	"errors"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/screen"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Component is a Component that has passed the checks of admission that need no others.
type Component struct {
	*render.Component
	Origin Origin
}

// Namespace is a Namespace from a file.
type Namespace struct {
	*corev1.Namespace
	Origin Origin
}

// Object is any other object from a file.
type Object struct {
	*unstructured.Unstructured
	Origin Origin
}

// Set is what some files hold, in their order.
type Set struct {
	Components []Component
	Namespaces []Namespace
	Objects    []Object
	// ClusterScoped holds the kinds that a CRD in the files declares so.
	ClusterScoped []schema.GroupKind
	// Empty names the files that hold no object.
	Empty []string

	seen      map[string]document
	documents int
	used      usage
}

type document struct {
	origin  Origin
	content map[string]any
}

func (s *Set) add(origin Origin, value any) error {
	content, isMap := value.(map[string]any)
	if !isMap {
		return origin.Errorf("", "this is not a Kubernetes object, which is a map with apiVersion and kind")
	}
	object := &unstructured.Unstructured{Object: content}
	kind := object.GroupVersionKind()
	_, hasItems := content["items"]
	switch {
	case object.GetKind() == "" || object.GetAPIVersion() == "":
		return origin.Errorf("", "an object needs apiVersion and kind")
	case kind.Kind == "List" && !hasItems:
		return origin.Errorf("", "a List needs items")
	case strings.HasSuffix(kind.Kind, "List") && hasItems:
		return s.addItems(origin, object)
	case kind == v1alpha1.GroupVersion.WithKind("Component"), kind == corev1.SchemeGroupVersion.WithKind("Namespace"):
		return s.addOurs(origin, object)
	case kind.Group == v1alpha1.GroupVersion.Group, strings.EqualFold(kind.Kind, "Component") && meantAsOurs(kind.Group, content):
		return origin.Errorf("kind", "%s has no kind %q: write apiVersion: %s and kind: Component", object.GetAPIVersion(), kind.Kind, v1alpha1.GroupVersion)
	case kind.Group == "" && !scheme.Scheme.Recognizes(kind):
		return origin.Errorf("kind", "apiVersion %q has no kind %q", object.GetAPIVersion(), object.GetKind())
	case kind.Kind == "CustomResourceDefinition" && text(content, "spec", "scope") == "Cluster":
		s.ClusterScoped = append(s.ClusterScoped, schema.GroupKind{Group: text(content, "spec", "group"), Kind: text(content, "spec", "names", "kind")})
	}
	s.Objects = append(s.Objects, Object{object, origin})
	return nil
}

// text returns a field if it is a string.
func text(content map[string]any, path ...string) string {
	value, _, _ := unstructured.NestedString(content, path...)
	return value
}

func (s *Set) addItems(origin Origin, list *unstructured.Unstructured) error {
	items, ok := list.Object["items"].([]any)
	if !ok && list.Object["items"] != nil {
		return origin.Errorf("items", "items: must be a list")
	}
	var errs []error
	for i, item := range items {
		content, _ := item.(map[string]any)
		if _, isList := content["items"].([]any); isList {
			errs = append(errs, origin.item(i).Errorf("", "kubectl reads no List within a List"))
			continue
		}
		// The API server's own lists name the kind only once.
		if content != nil && content["kind"] == nil && content["apiVersion"] == nil {
			content["apiVersion"], content["kind"] = list.GetAPIVersion(), strings.TrimSuffix(list.GetKind(), "List")
		}
		errs = append(errs, s.add(origin.item(i), item))
	}
	return errors.Join(errs...)
}

func (s *Set) addOurs(origin Origin, object *unstructured.Unstructured) error {
	origin.title = screen.Plain(strings.TrimSpace(object.GetKind() + " " + object.GetName()))
	delete(object.Object, "status")
	if earlier, twice := s.seen[origin.title]; twice && object.GetName() != "" {
		if reflect.DeepEqual(earlier.content, object.Object) {
			return nil
		}
		return origin.Errorf("metadata.name", "it is also at %s, and differs there", earlier.origin.at("metadata.name"))
	}
	s.seen[origin.title] = document{origin, object.Object}
	if err := checkMetadata(origin, object.Object); err != nil {
		return err
	}
	if object.GetKind() == "Component" {
		return s.addComponent(origin, object.Object)
	}
	ns := &corev1.Namespace{}
	if err := Decode(origin, "", object.Object, ns); err != nil {
		return err
	}
	if problems := validation.IsDNS1123Label(ns.Name); len(problems) > 0 {
		return origin.Errorf("metadata.name", "metadata.name: %s", problems[0])
	}
	s.Namespaces = append(s.Namespaces, Namespace{ns, origin})
	return nil
}

func (s *Set) addComponent(origin Origin, content map[string]any) error {
	if err := checkSchema(origin, content); err != nil {
		return err
	}
	component := &v1alpha1.Component{}
	if err := Decode(origin, "", content, component); err != nil {
		return err
	}
	checked, faults := render.Check(component)
	if len(faults) == 0 {
		s.Components = append(s.Components, Component{checked, origin})
	}
	var errs []error
	for _, fault := range faults {
		errs = append(errs, origin.Errorf(fault.Field, "%v", fault))
	}
	return errors.Join(errs...)
}

// shownFaults bounds the Components that are checked at length, each against all the others.
const shownFaults = 20

// CheckAmong checks the Components' dependencies, on each other and on some more.
func (s *Set) CheckAmong(more map[string]*render.Component) error {
	all := map[string]*render.Component{}
	maps.Copy(all, more)
	for _, c := range s.Components {
		all[c.Name] = c.Component
	}
	var errs []error
	suspects := render.Suspects(all)
	for _, c := range s.Components {
		if !suspects.Has(c.Name) || len(errs) >= shownFaults {
			continue
		}
		for _, fault := range render.CheckAmong(c.Component, all) {
			errs = append(errs, c.Origin.Errorf(fault.Field, "%v", fault))
		}
	}
	return errors.Join(errs...)
}

// meantAsOurs tells a mistyped apiVersion from another project's Component, such as Kustomize's.
func meantAsOurs(group string, content map[string]any) bool {
	spec, _ := content["spec"].(map[string]any)
	resources, _ := spec["resources"].([]any)
	return group == "" || strings.Contains(group, "nsonboard") || len(resources) > 0
}
