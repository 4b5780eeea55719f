package nsmeta

import (
	"errors"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Outlook tells whether a part will still change by itself.
type Outlook int

// The outlooks.
const (
	// AtRest means Active, left alone, or failing in a way that only its retries could end.
	AtRest Outlook = iota
	// Moving means that work is under way for it, or for all that it waits for.
	Moving
	// BehindFailure means that it waits for a part that fails.
	BehindFailure
	// Stranded means that it waits for a part that is absent or left alone.
	Stranded
)

// Progress is what a part's Outlook follows from. A part that does not exist has no Phase.
type Progress struct {
	Phase v1alpha1.Phase
	// Held means that nothing is done for it until a person acts.
	Held bool
	// Due means that an edit is on its way to it.
	Due bool
	// WaitsFor names the Components whose parts in the namespace come first.
	WaitsFor []string
}

func (p Progress) moves() bool {
	return !p.Held && (p.Due || p.Phase == v1alpha1.PhasePending || p.Phase == v1alpha1.PhaseRemoving)
}

// Outlook follows what the part waits for, among the other parts of its namespace. It ends on a cycle too.
func (p Progress) Outlook(of func(component string) Progress) Outlook {
	if !p.moves() {
		return AtRest
	}
	outlook, awaited := Moving, slices.Clone(p.WaitsFor)
	for i := 0; i < len(awaited); i++ {
		switch other := of(awaited[i]); {
		case slices.Contains(awaited[:i], awaited[i]):
		case other.moves():
			awaited = append(awaited, other.WaitsFor...)
		case other.Phase == v1alpha1.PhaseFailed:
			return BehindFailure
		case other.Phase != v1alpha1.PhaseActive:
			outlook = Stranded
		}
	}
	return outlook
}

// MissingDependencies says which of a spec's dependencies are not among the Components. It is nil if all are.
func MissingDependencies[T any](spec *v1alpha1.ComponentSpec, components map[string]T) error {
	var problems []string
	for _, name := range spec.DependsOn {
		if _, exists := components[name]; !exists {
			problems = append(problems, "Component "+name+" does not exist")
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New("spec.dependsOn: " + strings.Join(problems, "; "))
}
