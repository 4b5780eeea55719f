// Package records stores what a namespace's removal will need and its objects cannot vouch for: calls made to hooks,
// work given to a subscriber, patches, the objects outside it, and its share of a budget.
// It also knows which Initial objects were made.
// A record is a ConfigMap in nsonboard's namespace, written before what it tells of is done.
package records

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	labelComponent = "nsonboard.dev/record-of"
	labelNamespace = "nsonboard.dev/record-for"
	dataKey        = "record.json"
	// laneKind keeps records out of the lane of tenants' ConfigMaps.
	laneKind = "record"
)

// Record is what one Component has done for one namespace UID.
type Record struct {
	queue.Key
	UID string `json:"uid"`
	// OnboardingID is the namespace's stamp, which outlasts a restore as the UID does not.
	OnboardingID string `json:"onboardingId,omitempty"`
	// External means that a subscriber is owed a removal.
	External bool     `json:"external,omitempty"`
	Calls    []Call   `json:"calls,omitempty"`
	Targets  []Target `json:"targets,omitempty"`
	// Initial holds the Key of each Initial object that the namespace has had, and Ready those of them that were seen to meet a readyWhen.
	Initial []string `json:"initial,omitempty"`
	Ready   []string `json:"ready,omitempty"`
	// Elsewhere holds the Key of each object that the part may have outside its namespace, or share.
	Elsewhere []string `json:"elsewhere,omitempty"`
	// Claim is on the Component's budget.
	Claim budget.Claim `json:"budget,omitzero"`

	resourceVersion string
	// restored is set on one that a backup tool has made, until we write it.
	restored bool
	// doubted is set on one whose last write failed, and may have landed all the same.
	doubted bool
}

// Call is the latest call to one hook. It holds the hook as it was, which the spec may no longer.
type Call struct {
	Hook v1alpha1.Hook `json:"hook"`
	// ID and Time stay the same across retries.
	ID   string    `json:"id"`
	Time time.Time `json:"time"`
	// Update and Leaving say which call it is. With neither it is the onboarding.
	Update  bool              `json:"update,omitempty"`
	Leaving bool              `json:"leaving,omitempty"`
	Params  map[string]string `json:"params,omitempty"`
	// Requester is the namespace's requested-by.
	Requester string            `json:"requester,omitempty"`
	Done      bool              `json:"done,omitempty"`
	Outputs   map[string]string `json:"outputs,omitempty"`
}

// HasAnswered reports whether the hook has accepted this call, or the one that it updates.
func (c Call) HasAnswered() bool { return c.Done || c.Update }

// Target is an object that was patched, with the edits to take back. After a restore its UID is not known.
type Target struct {
	APIVersion string        `json:"apiVersion"`
	Kind       string        `json:"kind"`
	Namespace  string        `json:"namespace,omitempty"`
	Name       string        `json:"name"`
	UID        types.UID     `json:"uid"`
	Edits      []fields.Edit `json:"edits"`
}

// GroupVersionKind returns the kind, in the version that the edits are written in.
func (t Target) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(t.APIVersion, t.Kind)
}

// Ref names the object.
func (t Target) Ref() render.Ref {
	return render.Ref{Kind: t.GroupVersionKind().GroupKind(), Namespace: t.Namespace, Name: t.Name}
}

// Name is the name of the record's ConfigMap.
func (r *Record) Name() string { return r.Component + "." + r.UID }

// OwesRemoval reports whether an outside system must hear of the namespace's leaving.
func (r *Record) OwesRemoval() bool { return r.External || len(r.Calls) > 0 }

// EditsOf returns those that were made to an object.
func (r *Record) EditsOf(ref render.Ref) []fields.Edit {
	if at := slices.IndexFunc(r.Targets, func(t Target) bool { return t.Ref() == ref }); at >= 0 {
		return r.Targets[at].Edits
	}
	return nil
}

func (r *Record) clone() *Record {
	c := *r
	c.Calls, c.Targets = slices.Clone(r.Calls), slices.Clone(r.Targets)
	return &c
}
