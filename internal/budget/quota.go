package budget

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// QuotaKind is that of a ResourceQuota.
var QuotaKind = schema.GroupKind{Kind: "ResourceQuota"}

// Quota sums up a stored ResourceQuota.
type Quota struct {
	Name string
	// Group and Resources are what its annotations say, if it has them.
	Group     string
	Resources []corev1.ResourceName
	// Hard is spec.hard, and Share the largest of that, status.hard and status.used. Used is empty until Kubernetes has counted.
	Hard, Share, Used Amounts
	// Scoped means that it limits only some pods.
	Scoped bool
}

// Read sums up a ResourceQuota, typed or not. It returns nil for anything else.
func Read(stored metav1.Object) (*Quota, error) {
	quota, _ := stored.(*corev1.ResourceQuota)
	if untyped, ok := stored.(*unstructured.Unstructured); ok && untyped != nil {
		quota = &corev1.ResourceQuota{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(untyped.Object, quota); err != nil {
			return nil, fmt.Errorf("read ResourceQuota %s/%s: %w", untyped.GetNamespace(), untyped.GetName(), err)
		}
	}
	if quota == nil {
		return nil, nil
	}
	q := &Quota{
		Name: quota.Name, Group: quota.Annotations[v1alpha1.AnnotationBudgetGroup], Hard: Amounts(quota.Spec.Hard), Used: Amounts(quota.Status.Used),
		Scoped: len(quota.Spec.Scopes) > 0 || (quota.Spec.ScopeSelector != nil && len(quota.Spec.ScopeSelector.MatchExpressions) > 0),
	}
	if q.Share = q.Hard.larger(Amounts(quota.Status.Hard)).larger(q.Used); q.Share.equal(q.Hard) {
		q.Share = q.Hard // which saves a map for each namespace
	}
	for name := range strings.FieldsFuncSeq(quota.Annotations[v1alpha1.AnnotationBudgetResources], func(r rune) bool { return r == ',' }) {
		q.Resources = append(q.Resources, corev1.ResourceName(name))
	}
	return q, nil
}

// SameAs reports whether two versions of a quota, which may be nil, give the same to the same group.
func (q *Quota) SameAs(other *Quota) bool {
	if q == nil || other == nil {
		return q == other
	}
	return q.Group == other.Group && q.Hard.equal(other.Hard)
}

// InUse names the resources that the budget covers, and of which some is used.
func (q *Quota) InUse() []corev1.ResourceName { return q.Used.Only(q.Resources).above(nil) }

// Zeros returns none of each resource that the budget covers.
func (q *Quota) Zeros() Amounts { return Amounts{}.Only(q.Resources) }

// Put has a ResourceQuota's manifest give hard in a group.
func Put(manifest *unstructured.Unstructured, group string, resources []corev1.ResourceName, hard Amounts) error {
	names := make([]string, len(resources))
	for i, name := range resources {
		names[i] = string(name)
	}
	annotations := manifest.GetAnnotations()
	if annotations == nil {
		annotations = map[string]string{}
	}
	annotations[v1alpha1.AnnotationBudgetGroup], annotations[v1alpha1.AnnotationBudgetResources] = group, strings.Join(names, ",")
	manifest.SetAnnotations(annotations)
	return unstructured.SetNestedMap(manifest.Object, hard.Fields(), "spec", "hard")
}
