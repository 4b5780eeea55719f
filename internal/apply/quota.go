package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// ErrQuotaChanged says that a quota is no longer as its budget.Verdict took it to be.
var ErrQuotaChanged = errors.New("the quota has changed meanwhile")

// checkBasis keeps a write that was to lower a quota, or to leave it, from raising it. It returns the quota as it is.
func (o *object) checkBasis(ctx context.Context) (*budget.Quota, error) {
	if o.Stored == nil && o.Verdict.Basis == nil {
		return nil, nil
	}
	if o.Stored != nil && o.Stored.Quota != nil && o.Stored.Quota.SameAs(o.Verdict.Basis) {
		return o.Stored.Quota, nil
	}
	if err := o.read(ctx); err != nil {
		return nil, err
	}
	var quota *budget.Quota
	if o.Stored != nil {
		var err error
		if quota, err = budget.Read(o.whole); err != nil {
			return nil, err
		}
	}
	if quota.SameAs(o.Verdict.Basis) || kube.DryRunOf(ctx) != nil {
		return quota, nil
	}
	// So the next run does not depend on a watch that lags.
	if quota == nil {
		return nil, cmp.Or(o.mirror.Remove(o.key, func() error { return nil }), ErrQuotaChanged)
	}
	return nil, cmp.Or(o.mirror.Write(o.key, func() (metav1.Object, error) { return o.whole, nil }), ErrQuotaChanged)
}

// actInBudget is act for a quota that has a Verdict. One with a scope would leave pods unlimited, and no update takes a scope off.
func (o *object) actInBudget(ctx context.Context) error {
	quota, err := o.checkBasis(ctx)
	if err != nil {
		return err
	}
	d := o.decide()
	if quota == nil || !quota.Scoped || !d.Marks.Enforced() {
		err = o.act(ctx, d)
	} else {
		o.Action, o.manifest = decide.Recreate, o.rendered.Content.DeepCopy()
		d.Marks.Put(o.Ref, o.manifest)
		if err = o.recreate(ctx); err == nil {
			o.setReport(&Report{Reason: Changed})
		}
	}
	if err != nil {
		return err
	}
	written, err := budget.Read(o.written)
	if written != nil && written.Scoped {
		return cause.New(v1alpha1.ReasonConflict, errors.New("admission gives it a scope, so it would not hold every pod to the budget"))
	}
	return err
}

// drain sets a quota to zeros, and then waits.
func (o *object) drain(ctx context.Context, marks ownership.Marks) error {
	if err := o.readWhole(ctx); err != nil {
		return err
	}
	patch := map[string]any{"metadata": marks.Patch(o.Ref, o.whole), "spec": map[string]any{"hard": o.Stored.Quota.Zeros().Fields()}}
	var drained *unstructured.Unstructured
	if err := o.mirror.Write(o.key, func() (_ metav1.Object, err error) {
		drained, err = o.handle.Patch(ctx, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: ownership.FieldManager})
		return drained, err
	}); err != nil {
		return fmt.Errorf("set it to zeros: %w", err)
	}
	o.noteAnswer(drained)
	o.setReport(&Report{Reason: Changed})
	o.whole, o.Stored = drained, o.answer
	if d := o.decide(); !d.Drain {
		return o.act(ctx, d)
	}
	return cause.New(v1alpha1.ReasonConflict, errors.New("admission keeps it from being set to zeros"))
}
