package fleet

import (
	"unique"

	corev1 "k8s.io/api/core/v1"
)

// shrink drops what is never read, and shares the texts that namespaces have in common.
func shrink(ns *corev1.Namespace) *corev1.Namespace {
	ns.ManagedFields, ns.Spec = nil, corev1.NamespaceSpec{}
	delete(ns.Annotations, corev1.LastAppliedConfigAnnotation)
	ns.Labels, ns.Annotations = withSharedKeys(ns.Labels), withSharedKeys(ns.Annotations)
	for i := range ns.Status.Conditions {
		c := &ns.Status.Conditions[i]
		c.Type, c.Status, c.Reason, c.Message = shared(c.Type), shared(c.Status), shared(c.Reason), shared(c.Message)
	}
	return ns
}

func withSharedKeys(set map[string]string) map[string]string {
	result := make(map[string]string, len(set))
	for key, value := range set {
		result[shared(key)] = value
	}
	return result
}

func shared[T ~string](text T) T { return T(unique.Make(string(text)).Value()) }
