package v1alpha1

import (
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ComponentStatus sums up a Component across its namespaces. Its size does not grow with them.
type ComponentStatus struct {
	// ObservedGeneration is the generation that the status is about, or -1 before nsonboard has seen the Component.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Revision is a hash of the fields that decide what a namespace gets.
	Revision string `json:"revision,omitempty"`
	// StableRevision is the last revision that passed all its waves.
	StableRevision string `json:"stableRevision,omitempty"`
	// StableSelector is the last namespaceSelector that did, as kubectl's -l takes it. Empty means all.
	StableSelector string `json:"stableSelector,omitempty"`
	// StableMatch is the last match that did.
	StableMatch string `json:"stableMatch,omitempty"`
	// Rollout is set while an edit goes out in waves.
	Rollout *RolloutStatus `json:"rollout,omitempty"`
	// Revisions holds those in use of an external Component, for a subscriber that starts while namespaces are on an earlier one.
	Revisions []RevisionInUse `json:"revisions,omitempty"`

	// +optional
	Namespaces NamespaceCounts `json:"namespaces"`
	// Outdated is set while namespaces have yet to get a change of a label, a lookup, a source or the time.
	Outdated *Outdated `json:"outdated,omitempty"`

	// Failures holds the first ten failed parts, by namespace.
	Failures []Failure `json:"failures,omitempty"`
	// MissingRules are the RBAC rules to add for the rights that were refused.
	MissingRules []rbacv1.PolicyRule `json:"missingRules,omitempty"`
	// RemovalsOwed is set while a hook or an external subscriber has yet to confirm a removal.
	RemovalsOwed *RemovalsOwed `json:"removalsOwed,omitempty"`
	// RecentRemovals is the removal guard's count, which so outlives a restart.
	RecentRemovals *RecentRemovals `json:"recentRemovals,omitempty"`
	// UsedApprovals holds the latest approvals that were used, so that one which is applied again counts for nothing.
	UsedApprovals []UsedApproval `json:"usedApprovals,omitempty"`

	// Kinds lists, as Kind.group, the kinds of which the Component may have
	// objects. A kind is added before its first object is made.
	Kinds []string `json:"kinds,omitempty"`

	// Restrictions lists the restricted parameters of other Components, so that the admission policy finds them all in one.
	Restrictions []Restriction `json:"restrictions,omitempty"`

	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// RevisionInUse is what a subscriber needs to know of a revision.
type RevisionInUse struct {
	Name       string      `json:"name"`
	Parameters []Parameter `json:"parameters,omitempty"`
}

// Restriction is a restricted parameter, and the Components that have it.
type Restriction struct {
	Name       string                `json:"name"`
	Label      string                `json:"label,omitempty"`
	Annotation string                `json:"annotation,omitempty"`
	Default    *string               `json:"default,omitempty"`
	Components []RestrictedComponent `json:"components"`
	// SelectsBy holds the labels that their selectors read, and * if one has a match.
	SelectsBy []string `json:"selectsBy,omitempty"`
	// ByLabel has each one's place in Components, under the key and the value of a label that it requires, or else under "" and "".
	ByLabel map[string]map[string][]int32 `json:"byLabel"`
}

// RestrictedComponent says which namespaces a Component is for.
type RestrictedComponent struct {
	Name              string                `json:"name"`
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	Match             string                `json:"match,omitempty"`
}

// NamespaceCounts counts a Component's parts by phase.
type NamespaceCounts struct {
	Total    int32 `json:"total"`
	Active   int32 `json:"active"`
	Pending  int32 `json:"pending"`
	Failed   int32 `json:"failed"`
	Removing int32 `json:"removing"`
}

// Outdated tells which namespaces have yet to get a change.
type Outdated struct {
	Count int32 `json:"count"`
	// Namespaces holds names, and ranges of names such as blog..shop. The hundredth takes in all that are left, and any between them.
	Namespaces []string `json:"namespaces"`
}

// Failure is one failed part.
type Failure struct {
	Namespace string `json:"namespace"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
}

// RemovalsOwed counts the removals that are owed, and lists the first ten.
type RemovalsOwed struct {
	Count  int32         `json:"count"`
	Sample []OwedRemoval `json:"sample,omitempty"`
}

// OwedRemoval is a removal that an outside system has yet to confirm.
type OwedRemoval struct {
	Namespace string `json:"namespace"`
	// Record names a ConfigMap in nsonboard's namespace. Deleting it drops the removal.
	Record string `json:"record"`
}

// RecentRemovals counts the namespaces that lost the Component's objects, unapproved, in the last ten minutes.
type RecentRemovals struct {
	// +kubebuilder:validation:Maximum=1000000
	Count  int32       `json:"count"`
	LastAt metav1.Time `json:"lastAt"`
}

// UsedApproval is an approval that has covered a change.
type UsedApproval struct {
	// Value is that of the annotation.
	Value string `json:"value"`
	// Generation is that of the Component, while the change is still under way.
	Generation int64 `json:"generation,omitempty"`
}

// RolloutStatus is the progress of a staged rollout.
type RolloutStatus struct {
	// Revision is the one that goes out.
	Revision string `json:"revision"`
	// Selector and Match choose the namespaces that it goes out to.
	Selector  string           `json:"selector,omitempty"`
	Match     string           `json:"match,omitempty"`
	StartedAt metav1.MicroTime `json:"startedAt"`
	// Wave is the wave under way, from 1 to Waves. The last is the rest.
	Wave  int32 `json:"wave"`
	Waves int32 `json:"waves"`
	// WaveDoneAt is when the wave became Active, and its pause began.
	WaveDoneAt *metav1.MicroTime `json:"waveDoneAt,omitempty"`
	// Updated counts the namespaces that the rollout has made Active on Revision.
	Updated int32 `json:"updated"`
	// NewFailures counts the parts that began to fail during the rollout.
	NewFailures int32 `json:"newFailures"`
}
