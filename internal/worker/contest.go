package worker

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Several parts may patch one field. Each that wants the edit has it on record, with what it replaced, and the last takes it back.

// notYetError says that a patch must wait, for another Component's rollout or for a restore.
type notYetError struct{ error }

// checkUncontested refuses to overwrite what another part has set, and would only set again. Whoever has the field keeps it.
func (p *patching) checkUncontested(ctx context.Context, handle kube.Handle, ref render.Ref, stored *unstructured.Unstructured,
	made []fields.Edit, plan fields.EditPlan,
) error {
	// To take back an inherited edit is to overwrite it too.
	undoing := slices.DeleteFunc(slices.Clone(p.wanted[ref]), func(e fields.Edit) bool { return !slices.ContainsFunc(made, e.Contradicts) })
	for _, edit := range slices.Concat(plan.Overwriting, undoing) {
		for _, other := range p.records.All() {
			theirs := other.EditsOf(ref)
			at := slices.IndexFunc(theirs, func(e fields.Edit) bool { return edit.Contradicts(e) && e.HoldsIn(stored) })
			switch {
			case at < 0 || other.Key == p.record.Key:
			case other.Namespace != p.record.Namespace:
				return decide.SetOtherwise(edit.String(), other.Component, other.Namespace)
			default:
				if err := p.yieldTo(ctx, p.neighbour(other.Key), ref, stored, theirs[at]); err != nil {
					return err
				}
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

// yieldTo returns nil once a neighbour has let an edit go.
func (p *patching) yieldTo(ctx context.Context, n *neighbour, ref render.Ref, stored *unstructured.Unstructured, edit fields.Edit) error {
	switch paused := n.Now != nil && n.Now.Revision == nil; {
	case !paused && !n.patches(ctx, n.Now, ref, stored, edit.Same):
		return nil
	case n.patches(ctx, n.Latest, ref, stored, edit.Same):
		return decide.SetOtherwise(edit.String(), n.key.Component, n.key.Namespace)
	default:
		return notYetError{fmt.Errorf("%s of %s is Component %s's, whose latest edit has yet to reach it", edit, ref, n.key.Component)}
	}
}

// inherited returns the edits that others have made of the places that the part wants, and has yet to record an edit of.
// Those others are Components, or the namespace as it was before a restore.
func (p *patching) inherited(ref render.Ref, stored *unstructured.Unstructured, made []fields.Edit) (edits []fields.Edit) {
	var offered []fields.Edit
	for _, other := range p.othersRecords() {
		offered = append(offered, other.EditsOf(ref)...)
	}
	notes := p.restoredNotes(ref, stored)
	for _, component := range slices.Sorted(maps.Keys(notes)) {
		offered = append(offered, records.Holding(notes[component], stored)...)
	}
	for _, edit := range offered {
		if slices.ContainsFunc(p.wanted[ref], edit.Touches) && !slices.ContainsFunc(slices.Concat(made, edits), edit.Touches) && edit.HoldsIn(stored) {
			edits = append(edits, edit)
		}
	}
	return edits
}

// hasEdit reports whether some objects patch a target with an edit that passes a test. Without the stored target, every selector matches.
func hasEdit(objects []render.Object, ref render.Ref, stored *unstructured.Unstructured, test func(fields.Edit) bool) bool {
	return slices.ContainsFunc(objects, func(o render.Object) bool {
		selected := o.Selector != nil && o.Ref == render.Ref{Kind: ref.Kind, Namespace: ref.Namespace} &&
			(stored == nil || o.Selector.Matches(labels.Set(stored.GetLabels())))
		return o.Spec.Mode == v1alpha1.ModePatch && (o.Ref == ref || selected) && slices.ContainsFunc(fields.Edits(o.Content), test)
	})
}

// patches is hasEdit for one of a neighbour's jobs, which may be nil. It is true in doubt.
func (n *neighbour) patches(ctx context.Context, job *Job, ref render.Ref, stored *unstructured.Unstructured, test func(fields.Edit) bool) bool {
	if job == nil || !job.Revision.MayPatch(ref) {
		return false
	}
	objects, known := n.render(ctx, job)
	return !known || hasEdit(objects, ref, stored, test)
}

// editLeftovers returns the recorded edits that no resource asks for. Each counts as wanted until it is removed.
func (r *Run) editLeftovers(ctx context.Context, p *patching) (all []leftover) {
	for _, target := range r.record.Targets {
		for _, edit := range target.Edits {
			ref := target.Ref()
			if hasEdit(r.objects, ref, nil, edit.Touches) {
				continue
			}
			orphaned := r.job.Remove && r.job.Orphan
			l := leftover{Loss: core.Loss{Name: fmt.Sprintf("The patch of %s in %s", edit, ref), Destroys: r.job.Remove && !orphaned}, patched: ref.Kind}
			if r.findEditsHeir(ctx, &l, target, edit); r.job.Restoring && !l.Waits && !render.IsRBAC(ref.Kind) {
				l.Waits, l.Destroys, l.why = true, false, decide.AwaitsRestore
			}
			p.wanted[ref] = append(p.wanted[ref], edit)
			l.remove = func(ctx context.Context) error {
				p.wanted[ref], target.Edits = slices.DeleteFunc(p.wanted[ref], edit.Same), slices.DeleteFunc(slices.Clone(p.made(target)), edit.Same)
				switch {
				case l.harmless || orphaned:
					return p.store(ctx, target)
				case len(r.failed.all) == 0:
					return nil // undoTheRest follows
				}
				// An edit that is on record and was refused must not go along.
				return p.undo(ctx, target, func(stored *unstructured.Unstructured) []fields.Edit {
					return slices.DeleteFunc(target.Edits, func(other fields.Edit) bool { return !other.HoldsIn(stored) })
				})
			}
			all = append(all, l)
		}
	}
	return all
}

func (r *Run) findEditsHeir(ctx context.Context, l *leftover, target records.Target, edit fields.Edit) {
	ref := target.Ref()
	for _, n := range r.beside(r.job.Key.Namespace) {
		wants := func(stored *unstructured.Unstructured) bool {
			return n.patches(ctx, n.Now, ref, stored, edit.Touches) || n.patches(ctx, n.Latest, ref, stored, edit.Touches)
		}
		if !wants(nil) {
			continue
		}
		if n.key != r.job.Key && slices.ContainsFunc(r.records.For(n.key, r.job.Namespace.UID).EditsOf(ref), edit.Touches) {
			l.harmless = true
			return
		}
		// Where it can't be read it waits, and the heir's own run tells why.
		stored, err := r.Inventory.Client.Handle(ref, target.GroupVersionKind().Version, kube.PatchVerbs).Get(ctx)
		if (err == nil && edit.HoldsIn(stored) && wants(stored)) || (err != nil && !kindGone(err) && !apierrors.IsNotFound(err)) {
			l.awaitHeir(n.key)
		}
	}
}
