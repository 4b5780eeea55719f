package render

import (
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// clusterScoped lists Kubernetes' own kinds that live in no namespace, by group. A test holds it to the API server's.
var clusterScoped = map[string][]string{
	"": {"Namespace", "Node", "PersistentVolume"},
	"admissionregistration.k8s.io": {
		"MutatingAdmissionPolicy", "MutatingAdmissionPolicyBinding", "MutatingWebhookConfiguration",
		"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding", "ValidatingWebhookConfiguration",
	},
	"apiextensions.k8s.io":         {"CustomResourceDefinition"},
	"apiregistration.k8s.io":       {"APIService"},
	"certificates.k8s.io":          {"CertificateSigningRequest", "ClusterTrustBundle"},
	"flowcontrol.apiserver.k8s.io": {"FlowSchema", "PriorityLevelConfiguration"},
	"networking.k8s.io":            {"IPAddress", "IngressClass", "ServiceCIDR"},
	"node.k8s.io":                  {"RuntimeClass"},
	"nsonboard.dev":                {"Component"},
	"rbac.authorization.k8s.io":    {"ClusterRole", "ClusterRoleBinding"},
	"resource.k8s.io":              {"DeviceClass", "DeviceTaintRule", "ResourceSlice"},
	"scheduling.k8s.io":            {"PriorityClass"},
	"storagemigration.k8s.io":      {"StorageVersionMigration"},
	"storage.k8s.io":               {"CSIDriver", "CSINode", "StorageClass", "VolumeAttachment", "VolumeAttributesClass"},
}

// ClusterScoped reports whether a kind is one of Kubernetes' own that lives in no namespace.
func ClusterScoped(kind schema.GroupKind) bool {
	return slices.Contains(clusterScoped[kind.Group], kind.Kind)
}

// HoldsData reports whether deleting an object of the kind takes other people's data along.
func HoldsData(kind schema.GroupKind) bool {
	return slices.Contains([]string{
		"Namespace", "CustomResourceDefinition.apiextensions.k8s.io", "PersistentVolume", "PersistentVolumeClaim",
		"VolumeSnapshot.snapshot.storage.k8s.io", "VolumeSnapshotContent.snapshot.storage.k8s.io",
	}, kind.String())
}

// IsBinding reports whether a kind is RoleBinding or ClusterRoleBinding.
func IsBinding(kind schema.GroupKind) bool {
	return IsRBAC(kind) && strings.HasSuffix(kind.Kind, "RoleBinding")
}

// IsRBAC reports whether a kind is a role or a binding, of either scope.
func IsRBAC(kind schema.GroupKind) bool { return kind.Group == rbacv1.GroupName }

// IsGuardrail reports whether an object of the kind says what a tenant may do, and holds nobody's data.
func IsGuardrail(kind schema.GroupKind) bool {
	return IsRBAC(kind) || IsLimit(kind) || kind.String() == "NetworkPolicy.networking.k8s.io"
}

// IsLimit reports whether an object of the kind has the API server refuse pods and claims.
func IsLimit(kind schema.GroupKind) bool {
	return kind.Group == "" && (kind.Kind == "ResourceQuota" || kind.Kind == "LimitRange")
}

// InEveryNamespace reports whether Kubernetes or OpenShift makes the object in each namespace.
func InEveryNamespace(ref Ref) bool {
	return slices.Contains([]string{"ConfigMap kube-root-ca.crt", "ConfigMap openshift-service-ca.crt", "ServiceAccount default"},
		ref.Kind.String()+" "+ref.Name)
}

// newestMinor is that of the Kubernetes whose types this build has.
const newestMinor = 37

// removed reports whether Kubernetes has stopped serving a version of one of its own kinds.
func removed(kind schema.GroupVersionKind) bool {
	typed, err := scheme.Scheme.New(kind)
	if dated, ok := typed.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
		_, minor := dated.APILifecycleRemoved()
		return minor <= newestMinor
	}
	// In the end a type is deleted too, and a few groups have theirs elsewhere.
	builtIn := scheme.Scheme.IsGroupRegistered(kind.Group) ||
		slices.Contains([]string{"apiextensions.k8s.io", "apiregistration.k8s.io", "auditregistration.k8s.io", "settings.k8s.io"}, kind.Group)
	// The oldest types that remain have no dates, but a v1 has followed them.
	replaced := scheme.Scheme.Recognizes(kind.GroupKind().WithVersion("v1"))
	return builtIn && (err != nil || replaced) && (strings.Contains(kind.Version, "alpha") || strings.Contains(kind.Version, "beta"))
}
