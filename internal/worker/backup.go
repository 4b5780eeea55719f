package worker

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// othersRecords returns the other Components' records of the tenant.
func (r *Run) othersRecords() []*records.Record { return r.records.Beside(r.job.Key, r.job.Tenant()) }

// relieveMissing takes what the part has inherited off the restored records of Components that are gone, since no run will.
func (r *Run) relieveMissing(ctx context.Context) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error { // another heir may be at it too
		for _, other := range slices.DeleteFunc(r.othersRecords(), func(other *records.Record) bool { return other.UID == r.record.UID }) {
			if r.neighbour(other.Key).Component == nil && other.Subtract(r.record) {
				if err := client.IgnoreNotFound(r.records.Save(ctx, other)); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Rehome makes the Component's own the objects of a kind that a clone has from its original, and reports whether there were any.
// What the clone does not render then goes like anything else.
func (w *Worker) Rehome(ctx context.Context, kind schema.GroupKind, namespace, origin string) (found bool, err error) {
	var errs []error
	err = w.Inventory.Client.EachMetadata(ctx, kind, namespace, v1alpha1.LabelComponent+"="+w.Inventory.Component, func(object metav1.Object) {
		if stored := ownership.Read(kind, object); stored.IsCloneFrom(origin) {
			ref := render.Ref{Kind: kind, Namespace: namespace, Name: object.GetName()}
			found, errs = true, append(errs, w.applier.Rehome(ctx, ref, origin))
		}
	})
	if !kindGone(err) && !apierrors.IsForbidden(err) { // it may have no rights in a namespace that it does not serve
		errs = append(errs, err)
	}
	return found, errors.Join(errs...)
}

// claimPatches puts on record the patches that a backup has brought with no record. Those that are no longer wanted are then taken back like any other.
func (r *Run) claimPatches(ctx context.Context) error {
	if r.job.Unclaimed == "" || r.job.Gone {
		return nil
	}
	targets, err := r.records.Unrecorded(ctx, r.Inventory.Client, r.job.Key, []byte(r.job.Unclaimed))
	patches := r.patching(r.record)
	for _, target := range targets {
		target.Edits = slices.Concat(patches.made(target), target.Edits)
		err = errors.Join(err, patches.store(ctx, target))
	}
	return err
}

// restoredNotes returns those on a tenant's object, if a backup may have brought them. At any other time they are not believed.
func (p *patching) restoredNotes(ref render.Ref, stored *unstructured.Unstructured) nsmeta.Notes {
	if p.job.Origin == "" || !p.isTenants(ref) {
		return nil
	}
	return nsmeta.NotesIn(stored.GetAnnotations())
}

// leaveNotes has an object in the tenant's namespace say what all records say of it. The core does that for the Namespace.
// Notes that someone has removed come back only with another write, so that no controller is fought over them.
func (p *patching) leaveNotes(ref render.Ref, stored *unstructured.Unstructured, plan fields.EditPlan) error {
	_, hadNotes := p.noted.Get(stored.GetUID())
	removed := hadNotes && stored.GetAnnotations()[v1alpha1.AnnotationPatched] == ""
	if ref.Namespace != p.record.Namespace || (removed && reflect.DeepEqual(stored, plan.Result)) {
		return nil
	}
	p.noted.Add(stored.GetUID(), nil)
	edits := map[string][]fields.Edit{p.record.Component: slices.Concat(plan.Kept, plan.Added)}
	for _, other := range p.othersRecords() {
		edits[other.Component] = append(edits[other.Component], other.EditsOf(ref)...)
	}
	for component, note := range p.restoredNotes(ref, stored) { // its part may have yet to read it
		edits[component] = append(edits[component], records.Holding(note, plan.Result)...)
	}
	notes := nsmeta.Notes{}
	for component, all := range edits {
		var note records.Note
		for _, edit := range all {
			if edit.HoldsIn(plan.Result) && !slices.ContainsFunc(note.Edits, edit.Same) {
				note.Edits = append(note.Edits, edit)
			}
		}
		if len(note.Edits) > 0 {
			notes[component] = note.Encode()
		}
	}
	path := []string{"metadata", "annotations", v1alpha1.AnnotationPatched}
	if text := notes.String(); text != "" {
		return unstructured.SetNestedField(plan.Result.Object, text, path...)
	}
	unstructured.RemoveNestedField(plan.Result.Object, path...)
	return nil
}
