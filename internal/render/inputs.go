package render

import (
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/marks"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Namespace is what a Component may know of a namespace.
type Namespace struct {
	Name        string
	UID         string
	Labels      map[string]string
	Annotations map[string]string
}

// NamespaceOf returns the Namespace of a stored or proposed one.
func NamespaceOf(ns *corev1.Namespace) Namespace {
	return Namespace{Name: ns.Name, UID: string(ns.UID), Labels: ns.Labels, Annotations: ns.Annotations}
}

// isInput leaves out the marks that follow from a part's work: reading them would loop.
func isInput(key string) bool {
	switch key {
	case v1alpha1.AnnotationParts, v1alpha1.AnnotationPaused, v1alpha1.AnnotationRetry, v1alpha1.AnnotationRestoring, corev1.LastAppliedConfigAnnotation:
		return false
	default:
		return !marks.IsDerivedLabel(key)
	}
}

func inputsOf(set map[string]string) map[string]string {
	inputs := make(map[string]string, len(set))
	for key, value := range set {
		if isInput(key) {
			inputs[key] = value
		}
	}
	return inputs
}

// Hash identifies this revision's work for a namespace. It covers only what
// the revision can read, so that an unrelated label costs nothing.
func (r *Revision) Hash(ns Namespace) marks.Hash {
	text := strconv.AppendQuote(make([]byte, 0, 256), ns.UID)
	for _, p := range r.parameters {
		value, given := p.Lookup(ns.Labels, ns.Annotations)
		text = strconv.AppendQuote(strconv.AppendBool(text, given), value)
	}
	if r.readsLabels {
		text = appendSet(text, ns.Labels)
	}
	if r.readsAnnotations {
		text = appendSet(text, ns.Annotations)
	}
	return marks.Hash{Revision: r.ID, Inputs: Digest(text)}
}

func appendSet(text []byte, set map[string]string) []byte {
	for _, key := range slices.Sorted(maps.Keys(set)) {
		if isInput(key) {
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
