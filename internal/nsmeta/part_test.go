package nsmeta

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Whatever the annotation holds, only the conditions say which parts there are, and a hash that is written back reads the same.
func FuzzParts(f *testing.F) {
	for _, seed := range []string{"", "a=r.i", "a=r.i.base,b=r.i", "a", "a=", "a=....", ",,=,a==", "b=r.i,a=\x00.\n", "a=r.i,a=s.j"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, annotation string) {
		ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{v1alpha1.AnnotationParts: annotation}}}
		ns.Status.Conditions = []corev1.NamespaceCondition{Part{Component: "a", Phase: v1alpha1.PhaseActive}.Condition()}
		parts := Parts(ns)
		if len(parts) != 1 || parts[0].Component != "a" || parts[0].Phase != v1alpha1.PhaseActive {
			t.Fatalf("the parts are %+v", parts)
		}
		ns.Annotations[v1alpha1.AnnotationParts] = EncodeHashes(parts)
		if again := PartOf(ns, "a"); again.Hash != parts[0].Hash {
			t.Errorf("%+v was written, and %+v read", parts[0].Hash, again.Hash)
		}
	})
}
