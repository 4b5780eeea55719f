package decide

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// No API server stores such a quota.
func TestAQuotaThatCannotBeReadIsAnErrorAndIsNotDeleted(t *testing.T) {
	content := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"hard": map[string]any{"cpu": "plenty"}}}}
	content.SetNamespace(quota.Namespace)
	content.SetName(quota.Name)
	content.SetAnnotations(map[string]string{v1alpha1.AnnotationBudgetGroup: "web"})
	ownership.Marks{Component: "c", Hash: "h", For: quota.Namespace}.Put(quota, content)

	d := Object(Case{Part: Part{Component: "c", Namespace: quota.Namespace, LeavesBudget: true}, Ref: quota, Stored: new(ownership.Read(quota.Kind, content))})

	if name := quota.Namespace + "/" + quota.Name; d.Action != Conflict || !strings.Contains(d.Err.Error(), name) {
		t.Errorf("the decision is %s with the error %v, want one that names %s", d.Action, d.Err, name)
	}
}
