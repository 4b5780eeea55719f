// Package summary is what the leader tells tenants about the Components: who they are for, and what they read of a
// namespace. It holds no manifest, variable, hook or name of a platform's object.
package summary

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Name is that of the ConfigMap in the server's namespace, and Key that of its one entry.
const (
	Name = "nsonboard-explain"
	Key  = "summary.json"
)

// Summary has the Components in order of name.
type Summary struct {
	// Version is the leader's.
	Version string `json:"version"`
	// Selector is the server's --selector, and Excluded holds the globs of the namespaces that are never onboarded.
	Selector   string      `json:"selector,omitempty"`
	Excluded   []string    `json:"excluded"`
	Components []Component `json:"components"`
}

// Component sums up one's latest spec.
type Component struct {
	Name              string                `json:"name"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	Match             string                `json:"match,omitempty"`
	Parameters        []v1alpha1.Parameter  `json:"parameters,omitempty"`
	// Labels and Annotations are those that its expressions name. Objects are those that it looks up in the tenant's namespace.
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	Objects     []Object `json:"objects,omitempty"`
	// The rest is what a part's hash follows from.
	Revision         string `json:"revision"`
	ReadsLabels      bool   `json:"readsLabels,omitempty"`
	ReadsAnnotations bool   `json:"readsAnnotations,omitempty"`
}

// Object is one in the tenant's namespace.
type Object struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

// Of sums up a Component.
func Of(c *render.Component) Component {
	r := c.Revision
	s := Component{
		Name: c.Name, NamespaceSelector: c.Spec.NamespaceSelector, Match: c.Spec.Match, Parameters: c.Spec.Parameters,
		Revision: r.ID, ReadsLabels: r.ReadsLabels, ReadsAnnotations: r.ReadsAnnotations,
	}
	s.Labels, s.Annotations = r.Keys(c.Spec.Match)
	for _, l := range r.Lookups {
		if l.Own {
			s.Objects = append(s.Objects, Object{l.Scope.Kind.Kind, l.Scope.Name})
		}
	}
	return s
}

// Hash is what a part of the namespace has once it is up to date.
func (c Component) Hash(ns nsmeta.Inputs) nsmeta.Hash {
	r := nsmeta.Revision{ID: c.Revision, ReadsLabels: c.ReadsLabels, ReadsAnnotations: c.ReadsAnnotations}
	for _, p := range c.Parameters {
		r.Parameters = append(r.Parameters, nsmeta.Parameter{Parameter: p})
	}
	return r.Hash(ns)
}
