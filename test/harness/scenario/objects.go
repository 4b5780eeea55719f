package scenario

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/test/harness"
)

// Label ties a scenario's namespaces to its Components. Its value is the scenario's ID.
const Label = "test.example.com/scenario"

// Ref names an object.
type Ref struct{ APIVersion, Kind, Namespace, Name string }

func (r Ref) String() string {
	return r.Kind + " " + strings.TrimPrefix(r.Namespace+"/"+r.Name, "/")
}

// Object is an empty object of that kind and name.
func (r Ref) Object() *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion(r.APIVersion)
	object.SetKind(r.Kind)
	object.SetNamespace(r.Namespace)
	object.SetName(r.Name)
	return object
}

// Namespace names a Namespace.
func Namespace(name string) Ref { return Ref{"v1", "Namespace", "", name} }

// Component names a Component.
func Component(name string) Ref { return Ref{"nsonboard.dev/v1alpha1", "Component", "", name} }

// ConfigMap names a ConfigMap.
func ConfigMap(namespace, name string) Ref { return Ref{"v1", "ConfigMap", namespace, name} }

// Secret names a Secret.
func Secret(namespace, name string) Ref { return Ref{"v1", "Secret", namespace, name} }

// ServiceAccount names a ServiceAccount.
func ServiceAccount(namespace, name string) Ref { return Ref{"v1", "ServiceAccount", namespace, name} }

// RoleBinding names a RoleBinding.
func RoleBinding(namespace, name string) Ref {
	return Ref{"rbac.authorization.k8s.io/v1", "RoleBinding", namespace, name}
}

// NewComponent builds the Component Name(base) from the YAML of its spec, and narrows its
// selector to the scenario's namespaces.
func (s *Scenario) NewComponent(base, spec string) *unstructured.Unstructured {
	s.T.Helper()
	component, err := harness.NewComponent(s.Name(base), spec)
	s.Must(err)
	s.Must(unstructured.SetNestedField(component.Object, s.ID, "spec", "namespaceSelector", "matchLabels", Label))
	s.components.Store(component.GetName(), true)
	return component
}

// Component creates or edits NewComponent(base, spec), waits until nsonboard has seen it, and returns its name.
func (s *Scenario) Component(base, spec string) string {
	s.T.Helper()
	component := s.NewComponent(base, spec)
	s.Must(s.Admin.ApplyObject(s.Context(), component))
	s.WaitField(Component(component.GetName()), ".status.observedGeneration", fmt.Sprint(component.GetGeneration()))
	return component.GetName()
}

// NewNamespace builds the opted-in namespace Name(base), with further labels.
func (s *Scenario) NewNamespace(base string, more ...labels.Set) *corev1.Namespace {
	all := labels.Merge(s.Server.OptIn, labels.Set{Label: s.ID})
	for _, set := range more {
		maps.Copy(all, set)
	}
	return &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.Name(base), Labels: all}}
}

// Namespace creates NewNamespace(base, more...) and returns its name.
func (s *Scenario) Namespace(base string, more ...labels.Set) string {
	s.T.Helper()
	return s.Create(s.NewNamespace(base, more...))
}

// PlainNamespace creates a namespace that has not opted in, and returns its name.
func (s *Scenario) PlainNamespace(base string) string {
	s.T.Helper()
	namespace := s.NewNamespace(base)
	namespace.Labels = labels.Set{Label: s.ID}
	return s.Create(namespace)
}

// Create creates an object as the administrator, and returns its name.
func (s *Scenario) Create(object client.Object) string {
	s.T.Helper()
	s.Must(s.Admin.Create(s.Context(), object))
	return object.GetName()
}

// Apply applies manifests as the administrator, after filling them in as fmt.Sprintf does.
func (s *Scenario) Apply(format string, args ...any) {
	s.T.Helper()
	s.Must(s.Admin.ApplyYAML(s.Context(), fmt.Sprintf(format, args...)))
}

// Patch sends a merge patch, written in YAML and filled in as fmt.Sprintf does.
func (s *Scenario) Patch(ref Ref, format string, args ...any) {
	s.T.Helper()
	// The document marker keeps YAML that starts with a brace from passing for JSON.
	patch, err := yaml.ToJSON(fmt.Appendf([]byte("---\n"), format, args...))
	s.Must(err)
	s.Must(s.Admin.Patch(s.Context(), ref.Object(), client.RawPatch(types.MergePatchType, patch)))
}

// SetLabel sets a label, or removes it if the value is empty.
func (s *Scenario) SetLabel(ref Ref, key, value string) {
	s.T.Helper()
	s.Patch(ref, "metadata: {labels: {%q: %s}}", key, quotedOrNull(value))
}

// SetAnnotation sets an annotation, or removes it if the value is empty.
func (s *Scenario) SetAnnotation(ref Ref, key, value string) {
	s.T.Helper()
	s.Patch(ref, "metadata: {annotations: {%q: %s}}", key, quotedOrNull(value))
}

func quotedOrNull(value string) string {
	if value == "" {
		return "null"
	}
	return fmt.Sprintf("%q", value)
}

// Delete asks for an object's deletion, and does not wait for it.
func (s *Scenario) Delete(ref Ref) {
	s.T.Helper()
	s.Must(s.Admin.Delete(s.Context(), ref.Object()))
}

// Get returns an object that must exist now.
func (s *Scenario) Get(ref Ref) *unstructured.Unstructured {
	s.T.Helper()
	object, err := s.Lookup(ref)
	s.Must(err)
	return object
}

// Lookup returns an object, or the API server's error.
func (s *Scenario) Lookup(ref Ref) (*unstructured.Unstructured, error) {
	object := ref.Object()
	return object, s.Admin.Get(s.Context(), client.ObjectKeyFromObject(object), object)
}

// GetNamespace returns a namespace that must exist now.
func (s *Scenario) GetNamespace(name string) *corev1.Namespace {
	s.T.Helper()
	var namespace corev1.Namespace
	s.Must(s.Admin.Get(s.Context(), client.ObjectKey{Name: name}, &namespace))
	return &namespace
}

// tidy deletes the scenario's Components, so that their failures cost later tests nothing. Namespaces stay, since deleting one is costly.
func (s *Scenario) tidy() {
	s.T.Helper()
	approval := fmt.Appendf(nil, `{"metadata":{"annotations":{"nsonboard.dev/approve-removals":%q}}}`, time.Now().UTC().Format(time.RFC3339))
	for name := range s.components.Range {
		s.Must(harness.Poll(context.Background(), Timeout, func(ctx context.Context) error {
			component := Component(fmt.Sprint(name)).Object()
			if err := s.Admin.Patch(ctx, component, client.RawPatch(types.MergePatchType, approval)); err != nil {
				return client.IgnoreNotFound(err)
			}
			return client.IgnoreNotFound(s.Admin.Delete(ctx, component))
		}))
	}
}
