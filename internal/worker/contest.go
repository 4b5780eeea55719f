package worker

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// checkUncontested refuses to overwrite what another part has set, and would only set again. Whoever has the field keeps it.
func (p *patching) checkUncontested(ctx context.Context, handle kube.Handle, ref render.Ref, stored *unstructured.Unstructured, plan fields.EditPlan) error {
	for _, edit := range plan.Overwriting {
		opposes := func(theirs fields.Edit) bool { return edit.Contradicts(theirs) && theirs.HoldsIn(stored) }
		contests := func(t records.Target) bool { return t.Ref() == ref && slices.ContainsFunc(t.Edits, opposes) }
		for _, other := range p.records.All() {
			if other.Key != p.record.Key && slices.ContainsFunc(other.Targets, contests) {
				return decide.SetOtherwise(edit.String(), other.Component, other.Namespace)
			}
		}
	}

	before := fields.Summarize(ref.Kind, stored)
	if !before.Enforced() {
		return nil
	}
	after, err := send(ctx, handle, stored, plan.Result, metav1.DryRunAll)
	if err == nil && fields.Summarize(ref.Kind, after).Fingerprint != before.Fingerprint {
		err = decide.EnforcedBy(before.Component)
	}
	return err
}
