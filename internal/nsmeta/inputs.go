package nsmeta

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Inputs is what a Component may know of a namespace.
type Inputs struct {
	Name        string
	UID         string
	Labels      map[string]string
	Annotations map[string]string
}

// InputsOf returns the Inputs of a stored or proposed namespace.
func InputsOf(ns *corev1.Namespace) Inputs {
	return Inputs{Name: ns.Name, UID: string(ns.UID), Labels: ns.Labels, Annotations: ns.Annotations}
}

// IsInput leaves out the marks that follow from a part's work: reading them would loop.
func IsInput(key string) bool {
	switch key {
	case v1alpha1.AnnotationParts, v1alpha1.AnnotationPaused, v1alpha1.AnnotationRetry, v1alpha1.AnnotationRestoring,
		v1alpha1.AnnotationOnboardedAs, v1alpha1.AnnotationRestoredFrom, v1alpha1.AnnotationPatched, corev1.LastAppliedConfigAnnotation:
		return false
	default:
		return !IsDerivedLabel(key)
	}
}

// OnlyInputs returns the labels or annotations that a Component may read.
func OnlyInputs(set map[string]string) map[string]string {
	inputs := make(map[string]string, len(set))
	for key, value := range set {
		if IsInput(key) {
			inputs[key] = value
		}
	}
	return inputs
}

// Revision is what can be known of a Component's revision without rendering it.
type Revision struct {
	// ID is a hash of the fields that decide what a namespace gets.
	ID         string
	DependsOn  []string
	External   bool
	Parameters []Parameter
	// ReadsLabels and ReadsAnnotations are set if it reads more of them than its parameters.
	ReadsLabels, ReadsAnnotations bool
	// ReadsData is set if it reads what no Hash covers: a lookup, a copy's source or the time.
	ReadsData bool
	// Budgeted is set if it has a budget.
	Budgeted bool
}

// Params reads the namespace's parameters. Its error names every one that is missing or not allowed.
func (r *Revision) Params(ns Inputs) (map[string]string, error) {
	return ReadParameters(r.Parameters, ns.Labels, ns.Annotations)
}

// Hash identifies this revision's work for a namespace. It covers only what
// the revision can read, so that an unrelated label costs nothing.
func (r *Revision) Hash(ns Inputs) Hash {
	text := strconv.AppendQuote(make([]byte, 0, 256), ns.UID)
	for _, p := range r.Parameters {
		value, given := p.Lookup(ns.Labels, ns.Annotations)
		text = strconv.AppendQuote(strconv.AppendBool(text, given), value)
	}
	if r.ReadsLabels {
		text = appendSet(text, ns.Labels)
	}
	if r.ReadsAnnotations {
		text = appendSet(text, ns.Annotations)
	}
	return Hash{Revision: r.ID, Inputs: Digest(text)}
}

func appendSet(text []byte, set map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if IsInput(key) {
			text = strconv.AppendQuote(strconv.AppendQuote(text, key), set[key])
		}
	}
	return append(text, ';')
}

// Digest is the short hash that stored marks use.
func Digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:8])
}
