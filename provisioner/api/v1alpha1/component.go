package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// Component is one thing that every onboarded namespace needs.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,categories=nsonboard
// +kubebuilder:subresource:status
// +kubebuilder:metadata:annotations="helm.sh/resource-policy=keep"
// +kubebuilder:metadata:annotations="argocd.argoproj.io/sync-options=Prune=false,Delete=false"
// +kubebuilder:metadata:annotations="kustomize.toolkit.fluxcd.io/prune=disabled"
// +kubebuilder:metadata:annotations="kustomize.toolkit.fluxcd.io/substitute=disabled"
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$')",message="metadata.name must be a DNS label (at most 63 lower-case letters, digits and hyphens), since it also names a durable consumer"
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Active",type=integer,JSONPath=`.status.namespaces.active`
// +kubebuilder:printcolumn:name="Pending",type=integer,JSONPath=`.status.namespaces.pending`
// +kubebuilder:printcolumn:name="Failed",type=integer,JSONPath=`.status.namespaces.failed`
// +kubebuilder:printcolumn:name="Removing",type=integer,JSONPath=`.status.namespaces.removing`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Rollout",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="RolledOut")].reason`
// +kubebuilder:printcolumn:name="Message",type=string,priority=1,JSONPath=`.status.conditions[?(@.type=="Ready")].message`
type Component struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ComponentSpec `json:"spec"`
	// +optional
	// +kubebuilder:default={"observedGeneration":-1}
	Status ComponentStatus `json:"status,omitzero"`
}

// ComponentList is a list of Components.
//
// +kubebuilder:object:root=true
type ComponentList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Component `json:"items"`
}

// ComponentSpec says what a namespace gets, and which namespaces get it.
//
// +kubebuilder:validation:XValidation:rule="(has(self.external) && self.external) == (has(oldSelf.external) && oldSelf.external)",fieldPath=".external",reason=FieldValueForbidden,message="cannot be changed, since neither side can remove what the other has made: delete the Component and create it again, or use another name"
type ComponentSpec struct {
	// NamespaceSelector chooses among the enabled namespaces. Empty means all.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`

	// Match is a CEL condition over ns that a namespace must meet too. Where it cannot be evaluated, the part fails.
	Match string `json:"match,omitempty"`

	// RemovalPolicy says what becomes of the objects when a namespace leaves or
	// the Component is deleted. The default is Delete.
	RemovalPolicy RemovalPolicy `json:"removalPolicy,omitempty"`

	// Suspend stops all writes and removals. Existing parts keep their state, and new ones stay Pending.
	Suspend bool `json:"suspend,omitempty"`

	// DependsOn names Components whose parts must be Active in a namespace
	// first. They are removed from it after this one.
	// +listType=set
	// +kubebuilder:validation:MaxItems=32
	DependsOn []string `json:"dependsOn,omitempty"`

	// HoldPods admits no pod to a new namespace before this part is Active.
	HoldPods bool `json:"holdPods,omitempty"`

	// ServiceAccountRef names the account whose rights are used for the
	// resources. Only someone who may impersonate it can write the Component.
	ServiceAccountRef *ServiceAccountRef `json:"serviceAccountRef,omitempty"`

	// WatchScope is Cluster (the default) or Namespace, which watches each
	// namespace apart and so needs no cluster-wide list or watch right.
	WatchScope WatchScope `json:"watchScope,omitempty"`

	// External leaves the work to another program, which consumes the durable
	// and reports the part. It excludes resources and hooks, and cannot be changed.
	External bool `json:"external,omitempty"`

	// Parameters are values that a tenant sets on the namespace, seen by expressions as params.
	// +kubebuilder:validation:MaxItems=64
	Parameters []Parameter `json:"parameters,omitempty"`

	// Lookups are objects that expressions read. A change of one renders again the parts that read it.
	// +kubebuilder:validation:MaxItems=16
	Lookups []Lookup `json:"lookups,omitempty"`

	// Variables are values that expressions see as vars. An edit of one goes out in waves.
	// +kubebuilder:validation:MaxItems=64
	Variables []Variable `json:"variables,omitempty"`

	// Budget has groups of namespaces share a limit, which the ResourceQuotas among the resources divide.
	Budget *Budget `json:"budget,omitempty"`

	// Resources are applied in order.
	// +kubebuilder:validation:MaxItems=200
	Resources []Resource `json:"resources,omitempty"`

	// Hooks are called in order, before the resources.
	// +kubebuilder:validation:MaxItems=16
	Hooks []Hook `json:"hooks,omitempty"`

	// Rollout stages edits and limits removals.
	Rollout *Rollout `json:"rollout,omitempty"`
}

// RemovalPolicy is Delete or Orphan.
// +kubebuilder:validation:Enum=Delete;Orphan
type RemovalPolicy string

// The removal policies.
const (
	RemovalDelete RemovalPolicy = "Delete"
	RemovalOrphan RemovalPolicy = "Orphan"
)

// WatchScope is Cluster or Namespace.
// +kubebuilder:validation:Enum=Cluster;Namespace
type WatchScope string

// The watch scopes.
const (
	WatchCluster   WatchScope = "Cluster"
	WatchNamespace WatchScope = "Namespace"
)

// Mode is Enforce, CreateOnce, Initial or Patch.
// +kubebuilder:validation:Enum=Enforce;CreateOnce;Initial;Patch
type Mode string

// The modes.
const (
	ModeEnforce    Mode = "Enforce"
	ModeCreateOnce Mode = "CreateOnce"
	ModeInitial    Mode = "Initial"
	ModePatch      Mode = "Patch"
)

// ServiceAccountRef names a ServiceAccount.
type ServiceAccountRef struct {
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Parameter is a string read from one label or annotation of the namespace.
type Parameter struct {
	// Name is the key in params.
	Name string `json:"name"`
	// Description is a line for tenants. nsonboard explain shows it, and so does the part when the value is wrong.
	// +kubebuilder:validation:MaxLength=1024
	Description string `json:"description,omitempty"`

	// Label is the label to read. Give this or annotation.
	Label string `json:"label,omitempty"`
	// Annotation is the annotation to read. Give this or label.
	Annotation string `json:"annotation,omitempty"`
	// Default is used where the namespace has no value. Without it the parameter is required.
	Default *string `json:"default,omitempty"`
	// Enum lists the values allowed.
	// +kubebuilder:validation:MaxItems=256
	Enum []string `json:"enum,omitempty"`
	// Pattern is a regular expression (RE2) that the value must match. Anchor it with ^ and $.
	Pattern string `json:"pattern,omitempty"`
	// Restricted makes it take a right to set or change the value, or to opt in with it: the verb use on
	// parameters/<name> in the group nsonboard.dev, with the value as the resource name. The default takes none.
	Restricted bool `json:"restricted,omitempty"`
}

// Lookup is an object of any kind but Secret, or a list of them, seen by expressions as lookups.<name>. Give ref or list.
type Lookup struct {
	// Name is the key in lookups.
	Name string `json:"name"`
	// +optional
	Ref  LookupRef   `json:"ref,omitzero"`
	List *LookupList `json:"list,omitempty"`

	// Optional leaves a missing object out of lookups. Without it the part fails.
	Optional bool `json:"optional,omitempty"`
}

// LookupList chooses the objects of a Lookup: at most 1,000, sorted by name, less those that are being deleted.
type LookupList struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`

	// Namespace is left out for a cluster-scoped kind. It takes no expressions.
	Namespace string `json:"namespace,omitempty"`

	// MatchLabels are those that each object has. The values may hold ${…} expressions over ns, params and the earlier lookups.
	// +kubebuilder:validation:MaxProperties=16
	MatchLabels map[string]string `json:"matchLabels,omitempty"`
}

// LookupRef names the object of a Lookup.
type LookupRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	// Namespace is left out for a cluster-scoped kind. It may be ${ns.name}, for an object
	// of the tenant's own, which has a constant name and at most 16 KiB.
	Namespace string `json:"namespace,omitempty"`
	// Name may hold ${…} expressions over ns, params and the earlier lookups.
	Name string `json:"name"`
}

// Variable is a value with a name, seen by expressions as vars.<name>.
type Variable struct {
	// Name is the key in vars.
	Name string `json:"name"`

	// Value is any YAML. It may hold ${…} expressions over ns, params, lookups and the earlier variables.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Value runtime.RawExtension `json:"value"`
}

// Budget limits the sum of the quotas in a group of namespaces. It may hold ${…} expressions over ns, params, lookups and vars.
type Budget struct {
	// Group is the same text for the namespaces that share a budget.
	Group string `json:"group"`

	// Hard maps resources to quantities, as a ResourceQuota's spec.hard does. Where a group's namespaces differ on it, the smallest wins.
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	Hard runtime.RawExtension `json:"hard"`
}

// Resource is one object, or one for each item of forEach. Give manifest or copy.
type Resource struct {
	// Manifest is an object of any kind. Its values and map keys may hold ${…}
	// expressions. It goes into the onboarded namespace unless it names another
	// or is cluster-scoped.
	// +kubebuilder:pruning:PreserveUnknownFields
	Manifest *runtime.RawExtension `json:"manifest,omitempty"`

	// Copy keeps a copy of a Secret or ConfigMap in the namespace.
	Copy *Copy `json:"copy,omitempty"`

	// Mode is Enforce (the default), which repairs the fields given;
	// CreateOnce, which lets the tenant edit the object; Initial, which lets the
	// tenant delete it too; or Patch, which puts the fields on someone else's object.
	Mode Mode `json:"mode,omitempty"`

	// Literal takes the manifest as it stands, with no expressions.
	Literal bool `json:"literal,omitempty"`

	// Protect has the API server refuse a tenant's edit or delete of the object.
	Protect bool `json:"protect,omitempty"`

	// Selector makes a Patch apply to every matching object of its kind in the
	// namespace, in place of one name. Empty matches all.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`

	// When is a CEL condition. Where it is false the object is left out. It sees item.
	When string `json:"when,omitempty"`

	// ForEach is a CEL list. The object is rendered once for each entry, bound to item.
	ForEach string `json:"forEach,omitempty"`

	// ReadyWhen is a CEL condition over self, the object as stored. The part is Pending until it holds.
	ReadyWhen string `json:"readyWhen,omitempty"`

	// Adopt takes over, in place, an object that is someone else's or was released. One that another Component has let go
	// takes it only if that has another serviceAccountRef, or protects or keeps it as this one does not.
	Adopt bool `json:"adopt,omitempty"`

	// Recreate deletes and creates the object when an immutable field changes.
	// RoleBindings and ClusterRoleBindings are always recreated. A kind that holds data also takes prune: true.
	Recreate bool `json:"recreate,omitempty"`

	// Prune set to false means nsonboard never deletes the object. That is the
	// default for CreateOnce objects, for the kinds that hold data (Namespaces, CRDs, and volumes with their claims and snapshots),
	// and for adopted objects. An adopted role, binding, NetworkPolicy, quota or LimitRange is pruned unless the namespace
	// opts out or the Component is deleted.
	Prune *bool `json:"prune,omitempty"`
}

// Copy names a source whose data and type are copied. The source takes no expressions.
type Copy struct {
	// +kubebuilder:validation:Enum=Secret;ConfigMap
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	// Name is the source's. Give this or selector.
	Name string `json:"name,omitempty"`
	// Selector copies every source in the namespace that matches, now or later. The copy of one that goes is pruned.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
	// As is the copy's name. The default is the source's.
	As string `json:"as,omitempty"`
	// Keys limits the copy to these keys, which must exist. The default is all.
	Keys []string `json:"keys,omitempty"`
	// Labels are put on the copy.
	Labels map[string]string `json:"labels,omitempty"`
	// Annotations are put on the copy.
	Annotations map[string]string `json:"annotations,omitempty"`
	// Type is the type of a Secret's copy. The default is the source's.
	Type string `json:"type,omitempty"`
}

// Hook is a signed call to an outside system on onboarding, on a parameter change and on offboarding.
type Hook struct {
	// Name is the key of the hook's outputs in hooks.
	Name string `json:"name"`
	// URL is an https address. It takes no expressions.
	URL string `json:"url"`
	// SecretRef names the Secret, in nsonboard's namespace, that holds the signing key.
	SecretRef SecretRef `json:"secretRef"`
	// CABundle holds the PEM certificates to trust in place of the system's.
	CABundle string `json:"caBundle,omitempty"`
	// Timeout bounds one call. The default is 10s, and the most 30s.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Timeout *metav1.Duration `json:"timeout,omitempty"`
}

// SecretRef names one key of a Secret.
type SecretRef struct {
	Name string `json:"name"`
	// Key defaults to "key".
	Key string `json:"key,omitempty"`
}

// Rollout says how an edit reaches the namespaces.
type Rollout struct {
	// Waves get an edit one after another, and then the rest do. Without waves it goes everywhere.
	// +kubebuilder:validation:MaxItems=32
	Waves []Wave `json:"waves,omitempty"`
	// Pause is the wait after each wave is Active.
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:Pattern=`^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$`
	Pause *metav1.Duration `json:"pause,omitempty"`
	// MaxFailures is how many new failures a rollout bears before it halts.
	// +kubebuilder:validation:Minimum=0
	MaxFailures int32 `json:"maxFailures,omitempty"`
	// MaxRemovals is the share or number of namespaces that may, without approval, lose all the
	// Component's objects within ten minutes, or any by one change of a lookup or a source. Ten always may.
	// The default is 25%, and 100% turns the guard off.
	MaxRemovals *intstr.IntOrString `json:"maxRemovals,omitempty"`
}

// Wave takes namespaces, in name order, from those that no earlier wave took.
type Wave struct {
	// Size is a number, or a share of the namespaces that the rollout changes.
	Size *intstr.IntOrString `json:"size,omitempty"`
	// Selector limits the wave to matching namespaces.
	Selector *metav1.LabelSelector `json:"selector,omitempty"`
}
