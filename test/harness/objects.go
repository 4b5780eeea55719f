package harness

import (
	"fmt"
	"os"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// Component names a Component, to get, patch or delete it.
func Component(name string) *unstructured.Unstructured {
	component := &unstructured.Unstructured{}
	component.SetAPIVersion("nsonboard.dev/v1alpha1")
	component.SetKind("Component")
	component.SetName(name)
	return component
}

// NewComponent builds a Component from the YAML of its spec.
func NewComponent(name, spec string) (*unstructured.Unstructured, error) {
	fields := map[string]any{}
	if err := yaml.Unmarshal([]byte(spec), &fields); err != nil {
		return nil, fmt.Errorf("the spec of Component %s: %w", name, err)
	}
	component := Component(name)
	component.Object["spec"] = fields
	return component, nil
}

// Condition returns a namespace's condition of that type, or the zero value.
func Condition(namespace *corev1.Namespace, conditionType string) corev1.NamespaceCondition {
	for _, condition := range namespace.Status.Conditions {
		if string(condition.Type) == conditionType {
			return condition
		}
	}
	return corev1.NamespaceCondition{}
}

// Part is what a namespace says about one Component.
type Part struct {
	// State is Active, Failed or Pending, or empty if there is no such part.
	State           string
	Reason, Message string
}

var partStates = map[corev1.ConditionStatus]string{
	corev1.ConditionTrue: Active, corev1.ConditionFalse: Failed, corev1.ConditionUnknown: Pending,
}

// PartOf reads a Component's part from a namespace.
func PartOf(namespace *corev1.Namespace, component string) Part {
	condition := Condition(namespace, Prefix+component)
	return Part{State: partStates[condition.Status], Reason: condition.Reason, Message: condition.Message}
}

// Describe sums up a namespace for a failure message.
func Describe(namespace *corev1.Namespace) string {
	lines := []string{fmt.Sprintf("namespace %s has phase %q", namespace.Name, namespace.Labels[PhaseLabel])}
	for _, condition := range namespace.Status.Conditions {
		lines = append(lines, fmt.Sprintf("%s=%s %s %s", condition.Type, condition.Status, condition.Reason, condition.Message))
	}
	return strings.Join(lines, "\n  ")
}

// StandardWorkload returns the manifests of the three Components that give a namespace six objects.
func StandardWorkload() (string, error) {
	manifests, err := os.ReadFile(Path("docs", "examples", "standard.yaml"))
	return string(manifests), err
}
