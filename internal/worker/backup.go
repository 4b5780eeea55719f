package worker

import (
	"context"
	"errors"
	"maps"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/fields"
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

// leaveNote has a tenant's object say what all records say of it, since a backup of the namespace holds none of them.
// A note that someone has removed comes back only with another write, so that no controller is fought over it.
func (p *patching) leaveNote(ref render.Ref, stored *unstructured.Unstructured, plan fields.EditPlan) error {
	_, hadNote := p.noted.Get(stored.GetUID())
	removed := hadNote && stored.GetAnnotations()[v1alpha1.AnnotationPatched] == ""
	if !p.isTenants(ref) || (removed && reflect.DeepEqual(stored, plan.Result)) {
		return nil
	}
	p.noted.Add(stored.GetUID(), nil)
	byComponent := map[string][]fields.Edit{p.record.Component: slices.Concat(plan.Kept, plan.Added)}
	for _, other := range p.othersRecords() {
		byComponent[other.Component] = append(byComponent[other.Component], other.EditsOf(ref)...)
	}
	var edits []fields.Edit
	for _, component := range slices.Sorted(maps.Keys(byComponent)) {
		edits = append(edits, byComponent[component]...)
	}
	if p.job.Origin != "" { // another part may have yet to read it
		edits = append(edits, fields.Noted(stored)...)
	}
	return fields.Note(plan.Result, edits)
}
