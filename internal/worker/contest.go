package worker

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// checkUncontested refuses to overwrite what another part has set, and would only set again. Whoever has the field keeps it.
func (p *patching) checkUncontested(ctx context.Context, handle kube.Handle, ref render.Ref, stored *unstructured.Unstructured, plan fields.EditPlan) error {
	for _, edit := range plan.Overwriting {
		opposes := func(theirs fields.Edit) bool { return edit.Contradicts(theirs) && theirs.HoldsIn(stored) }
		contests := func(t records.Target) bool { return t.Ref() == ref && slices.ContainsFunc(t.Edits, opposes) }
		for _, other := range p.records.All() {
			if other.Key != p.record.Key && slices.ContainsFunc(other.Targets, contests) {
				return cause.New(v1alpha1.ReasonConflict, fmt.Errorf("%s is set otherwise by Component %s, for namespace %s", edit, other.Component, other.Namespace))
			}
		}
	}

	before := ownership.Read(ref.Kind, stored)
	if !before.Enforced() {
		return nil
	}
	after, err := send(ctx, handle, stored, plan.Result, metav1.DryRunAll)
	if err == nil && ownership.Read(ref.Kind, after).Fields < before.Fields {
		err = cause.New(v1alpha1.ReasonConflict, fmt.Errorf("it changes a field that Component %s enforces", before.Component))
	}
	return err
}
