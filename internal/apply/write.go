package apply

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// update gives a stored object a new manifest.
func (o *object) update(ctx context.Context, marks ownership.Marks) error {
	if typed, ok := plain(ctx, o.manifest); ok && o.onlyValuesChange(marks) {
		return o.setValues(ctx, typed)
	}
	// Only a spec has defaults that follow from other fields.
	if !o.Stored.OtherWriters && o.manifest.Object["spec"] == nil && !fields.SharesWithPlatform(o.manifest) {
		return o.apply(ctx, o.Stored.ResourceVersion)
	}
	if err := o.readWhole(ctx); err != nil {
		return err
	}
	fields.KeepPlatformEntries(o.manifest, o.whole)
	managed, err := fields.Read(o.whole, o.manifest) // with no schema, which only a comparison needs
	if err != nil {
		return err
	}
	return o.overwrite(ctx, managed, managed.Dropped())
}

// overwrite applies the manifest so that the object is as if made from it. The unwanted fields go, and the
// API server works out its defaults anew. An apply alone would leave both.
func (o *object) overwrite(ctx context.Context, managed *fields.Managed, unwanted *fieldpath.Set) error {
	defaults, err := o.defaults(ctx, managed)
	if err != nil {
		return err
	}
	claimed := unwanted.Union(defaults)
	if claimed.Empty() {
		return o.apply(ctx, o.Stored.ResourceVersion)
	}
	// The dry run shows whether the claim makes a difference, and keeps a manifest that is refused from changing anything.
	outcome := managed.Applied(claimed)
	tried, err := o.handle.Update(ctx, managed.Stored, outcome, ownership.FieldManager, metav1.DryRunAll)
	switch {
	case err != nil && (!refused(err) || !unwanted.Empty()):
		return err
	case err != nil || managed.Changed(claimed, tried).Empty():
		return o.apply(ctx, o.Stored.ResourceVersion)
	case kube.DryRunOf(ctx) != nil: // no dry run can build on a claim
		_, err = o.handle.Update(ctx, managed.Stored, outcome, ownership.FieldManager)
		return err
	}
	version, err := o.claim(ctx, managed, claimed)
	if err != nil {
		return fmt.Errorf("take over the fields that must go: %w", err)
	}
	return o.apply(ctx, version)
}

// defaults finds the fields that the API server has filled in, by seeing which it would put back.
func (o *object) defaults(ctx context.Context, managed *fields.Managed) (*fieldpath.Set, error) {
	extra, differing := managed.Extra()
	if extra.Empty() || managed.Stored.Object["spec"] == nil {
		return fieldpath.NewSet(), nil
	}
	// Some defaults come only while the field beside them is unset, and some fields that differ are required.
	for _, left := range slices.CompactFunc([]*fieldpath.Set{extra.Union(differing), extra}, (*fieldpath.Set).Equals) {
		answer, err := o.handle.Update(ctx, managed.Stored, managed.Without(left), ownership.FieldManager, metav1.DryRunAll)
		if err == nil {
			return managed.Defaults(left, answer), nil
		}
		// Someone's webhook may break on an object that lacks a required field.
		if broke := apierrors.IsInternalError(err) && !left.Equals(extra); !refused(err) && !broke {
			return nil, err
		}
	}
	return fieldpath.NewSet(), nil // as for a Job or a claim, where they are fixed at creation
}

func refused(err error) bool {
	return err != nil && (cause.Reason(err) == v1alpha1.ReasonInvalidObject || cause.Reason(err) == v1alpha1.ReasonDenied)
}

// claim makes the fields ours alone, so that the next apply drops them. It returns the object's new resourceVersion.
func (o *object) claim(ctx context.Context, managed *fields.Managed, claimed *fieldpath.Set) (string, error) {
	metadata := map[string]any{"resourceVersion": o.Stored.ResourceVersion}
	if marks := o.Stored.Marks; marks.Watched() {
		marks.Hash = "" // so that the object does not pass for intact, should the apply never come
		metadata = marks.Patch(o.Ref, managed.Stored)
	}
	var err error
	if metadata["managedFields"], err = managed.Claim(claimed); err != nil {
		return "", err
	}
	return o.patchMetadata(ctx, metadata)
}

// remark changes only the marks.
func (o *object) remark(ctx context.Context, marks ownership.Marks) error {
	if err := o.readWhole(ctx); err != nil { // for its other owners
		return err
	}
	_, err := o.patchMetadata(ctx, marks.Patch(o.Ref, o.whole))
	if apierrors.IsNotFound(err) {
		return o.changedMeanwhile(err)
	}
	return err
}

func (o *object) patchMetadata(ctx context.Context, metadata map[string]any) (version string, err error) {
	err = o.mirror.Write(o.key, func() (metav1.Object, error) {
		options := metav1.PatchOptions{FieldManager: ownership.FieldManager}
		stored, err := o.handle.Patch(ctx, types.MergePatchType, map[string]any{"metadata": metadata}, options)
		if err == nil {
			version = stored.GetResourceVersion()
		}
		return stored, err
	})
	return version, err
}

func (o *object) apply(ctx context.Context, version string) error {
	return o.write(func() (client.Object, error) { return o.send(ctx, version) })
}

// write makes a request that sends the manifest.
func (o *object) write(request func() (client.Object, error)) error {
	var written client.Object
	if err := o.mirror.Write(o.key, func() (_ metav1.Object, err error) {
		written, err = request()
		return written, err
	}); err != nil {
		return err
	}
	o.noteAnswer(written)
	return o.checkAnswer()
}

func (o *object) noteAnswer(written client.Object) {
	o.written, o.answer = written, o.mirror.Get(o.key)
	if o.answer == nil || o.answer.ResourceVersion != written.GetResourceVersion() || o.answer.Leaves == nil {
		o.answer = new(fields.Summarize(o.Ref.Kind, written))
	}
}

// send applies the manifest onto one resourceVersion.
func (o *object) send(ctx context.Context, version string, dryRun ...string) (*unstructured.Unstructured, error) {
	o.manifest.SetResourceVersion(version)
	defer o.manifest.SetResourceVersion("")
	if o.Verdict != nil && version != absentVersion { // or else an update that lands late would make a deleted quota again
		o.manifest.SetUID(o.Stored.UID)
		defer o.manifest.SetUID("")
	}
	return o.handle.Patch(ctx, types.ApplyPatchType, o.manifest.Object, metav1.PatchOptions{
		FieldManager: ownership.FieldManager, Force: new(true), DryRun: dryRun,
		// An apply refuses unknown fields anyway. This spares the server a second parse, for duplicate keys.
		FieldValidation: metav1.FieldValidationIgnore,
	})
}
