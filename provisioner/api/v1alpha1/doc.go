// Package v1alpha1 holds the Component type, and the labels, annotations and
// conditions that nsonboard puts on Namespaces and on the objects it makes.
//
// +kubebuilder:object:generate=true
// +groupName=nsonboard.dev
package v1alpha1

import (
	_ "embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the API group and version of Component.
var GroupVersion = schema.GroupVersion{Group: "nsonboard.dev", Version: "v1alpha1"}

//go:embed nsonboard.dev_components.yaml
var crd string

// CRD returns the CustomResourceDefinition of Component, in YAML.
func CRD() string { return crd }

// AddToScheme registers Component and ComponentList.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, &Component{}, &ComponentList{})
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
