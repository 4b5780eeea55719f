package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// update gives a stored object a new manifest.
func (t *target) update(ctx context.Context, desired *unstructured.Unstructured, adopted bool) error {
	// Only a spec has defaults that follow from other fields.
	if !t.stored.OtherWriters && desired.Object["spec"] == nil {
		return t.apply(ctx, desired)
	}
	managed, err := t.managed(ctx, desired)
	if err != nil {
		return err
	}
	return t.overwrite(ctx, managed, desired, managed.Dropped(adopted))
}

// managed reads the whole of the object whose marks were checked.
func (t *target) managed(ctx context.Context, desired *unstructured.Unstructured) (*fields.Managed, error) {
	live, err := t.handle.Get(ctx)
	if apierrors.IsNotFound(err) || (err == nil && live.GetResourceVersion() != t.stored.ResourceVersion) {
		err = apierrors.NewConflict(schema.GroupResource{Resource: t.ref.Kind.Kind}, t.ref.Name, errors.New("it keeps changing"))
	}
	if err != nil {
		return nil, err
	}
	return fields.Read(live, desired)
}

// overwrite applies the manifest so that the object is as if made from it. The unwanted fields go, and the
// API server works out its defaults anew. An apply alone would leave both.
func (t *target) overwrite(ctx context.Context, managed *fields.Managed, desired *unstructured.Unstructured, unwanted *fieldpath.Set) error {
	defaults, err := t.defaults(ctx, managed)
	if err != nil {
		return err
	}
	claimed := unwanted.Union(defaults)
	if claimed.Empty() {
		return t.apply(ctx, desired)
	}
	// The dry run shows whether the claim makes a difference, and keeps a manifest that is refused from changing anything.
	outcome := managed.Applied(claimed)
	tried, err := t.handle.Update(ctx, managed.Stored, outcome, ownership.FieldManager, metav1.DryRunAll)
	switch {
	case err != nil && (!refused(err) || !unwanted.Empty()):
		return err
	case err != nil || managed.Changed(claimed, tried).Empty():
		return t.apply(ctx, desired)
	case kube.DryRunOf(ctx) != nil: // no dry run can build on a claim
		t.applied, err = t.handle.Update(ctx, managed.Stored, outcome, ownership.FieldManager)
		return err
	}
	if err := t.claim(ctx, managed, claimed, desired); err != nil {
		return fmt.Errorf("take over the fields that must go: %w", err)
	}
	return t.apply(ctx, desired)
}

// defaults finds the fields that the API server has filled in, by seeing which it would put back.
func (t *target) defaults(ctx context.Context, managed *fields.Managed) (*fieldpath.Set, error) {
	extra, differing := managed.Extra()
	if extra.Empty() || managed.Stored.Object["spec"] == nil {
		return fieldpath.NewSet(), nil
	}
	// Some defaults come only while the field beside them is unset, and some fields that differ are required.
	for _, left := range slices.CompactFunc([]*fieldpath.Set{extra.Union(differing), extra}, (*fieldpath.Set).Equals) {
		answer, err := t.handle.Update(ctx, managed.Stored, managed.Without(left), ownership.FieldManager, metav1.DryRunAll)
		if err == nil {
			return managed.Defaults(left, answer), nil
		}
		if !refused(err) {
			return nil, err
		}
	}
	return fieldpath.NewSet(), nil // as for a Job or a claim, where they are fixed at creation
}

func refused(err error) bool {
	return err != nil && (cause.Reason(err) == v1alpha1.ReasonInvalidObject || cause.Reason(err) == v1alpha1.ReasonDenied)
}

// claim makes the fields ours alone, so that the next apply drops them. It moves desired on to the object's new version.
func (t *target) claim(ctx context.Context, managed *fields.Managed, claimed *fieldpath.Set, desired *unstructured.Unstructured) error {
	managers, err := managed.Claim(claimed)
	if err != nil {
		return err
	}
	metadata := map[string]any{"resourceVersion": t.stored.ResourceVersion}
	if marks := t.stored.Marks; t.stored.Labelled {
		marks.Hash = "" // so that the object does not pass for intact, should the apply never come
		metadata, _ = marks.Patch(t.ref, managed.Stored, true)["metadata"].(map[string]any)
	}
	metadata["managedFields"] = managers
	return t.mirror.Write(t.key, func() (metav1.Object, error) {
		stored, err := t.handle.Patch(ctx, types.MergePatchType, map[string]any{"metadata": metadata}, metav1.PatchOptions{FieldManager: ownership.FieldManager})
		if err == nil {
			desired.SetResourceVersion(stored.GetResourceVersion())
		}
		return stored, err
	})
}

func (t *target) apply(ctx context.Context, desired *unstructured.Unstructured) error {
	return t.write(desired, func() (*unstructured.Unstructured, error) { return t.send(ctx, desired) })
}

// write makes a request that leaves the object intact, and so learns how many fields that takes.
func (t *target) write(desired *unstructured.Unstructured, request func() (*unstructured.Unstructured, error)) error {
	err := t.mirror.Write(t.key, func() (stored metav1.Object, err error) {
		t.applied, err = request()
		return t.applied, err
	})
	if stored := t.mirror.Get(t.key); err == nil && stored != nil && stored.ResourceVersion == t.applied.GetResourceVersion() {
		t.fieldCounts.Add(shapeOf(desired, stored.Created), stored.Fields)
	}
	return err
}

func (t *target) send(ctx context.Context, desired *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	return t.handle.Patch(ctx, types.ApplyPatchType, desired.Object, metav1.PatchOptions{
		FieldManager: ownership.FieldManager, Force: new(true), DryRun: dryRun,
		// An apply refuses unknown fields anyway. This spares the server a second parse, for duplicate keys.
		FieldValidation: metav1.FieldValidationIgnore,
	})
}
