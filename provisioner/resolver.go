package provisioner

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Record says how a namespace stands, as its status does.
type Record struct {
	Name  string
	UID   types.UID
	Phase v1alpha1.Phase
	// Parts holds the part of every Component that the namespace has, by the Component's name.
	Parts map[string]Part
}

// Part is one Component's state in a namespace.
type Part struct {
	Phase           v1alpha1.Phase
	Reason, Message string
}

// Resolver knows the namespaces that a Provisioner's Subscribers serve: each
// from the start of its first Add, whether that succeeds or not, until it leaves.
// It is safe for concurrent use, and makes no request.
type Resolver struct{ p *Provisioner }

// Resolver returns the Provisioner's Resolver, which is empty until Start.
func (p *Provisioner) Resolver() *Resolver { return &Resolver{p} }

// Snapshot returns the current namespaces in order of name. It is the caller's
// own copy, and stays as it is while namespaces come and go.
func (r *Resolver) Snapshot() []Record {
	r.p.mu.RLock()
	defer r.p.mu.RUnlock()
	var records []Record
	for _, ns := range r.p.process.Namespaces() {
		records = append(records, recordOf(ns))
	}
	slices.SortFunc(records, func(a, b Record) int { return cmp.Compare(a.Name, b.Name) })
	return records
}

// Get returns one namespace's Record, if the namespace is current.
func (r *Resolver) Get(name string) (Record, bool) {
	r.p.mu.RLock()
	defer r.p.mu.RUnlock()
	ns := r.p.process.Namespace(name)
	if ns == nil {
		return Record{}, false
	}
	return recordOf(ns), true
}

func recordOf(ns *corev1.Namespace) Record {
	record := Record{Name: ns.Name, UID: ns.UID, Phase: v1alpha1.Phase(ns.Labels[v1alpha1.LabelPhase]), Parts: map[string]Part{}}
	for _, part := range nsmeta.Parts(ns) {
		record.Parts[part.Component] = Part{Phase: part.Phase, Reason: part.Reason, Message: part.Message}
	}
	return record
}
