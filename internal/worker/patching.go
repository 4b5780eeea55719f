package worker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/retry"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/mirror"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// patchManager differs from the manager of our applies, which would otherwise drop these fields.
const patchManager = "nsonboard-patch"

// patching is one run's work on other people's objects. The record says what is ours.
type patching struct {
	*Run
	// record need not be the run's own: it may be that of an earlier namespace of the name.
	record *records.Record
	// wanted holds the edits of each target so far. Several resources may reach one.
	wanted map[render.Ref][]fields.Edit
}

func (r *Run) patching(record *records.Record) *patching {
	return &patching{Run: r, record: record, wanted: map[render.Ref][]fields.Edit{}}
}

// apply adds one resource's edits to its targets.
func (p *patching) apply(ctx context.Context, o render.Object) (waiting string, err error) {
	targets, err := p.find(ctx, o)
	if apierrors.IsNotFound(err) && o.Selector == nil {
		return fmt.Sprintf("Waiting for %s to exist", o.Ref), nil
	}
	if err != nil {
		return "", fmt.Errorf("%s: %w", o.Ref, err)
	}
	if p.overtaken(o, targets) {
		return "", core.ErrOvertaken
	}
	edits := fields.Edits(o.Content)
	for _, stored := range targets {
		ref := o.Ref
		ref.Name = stored.GetName()
		p.wanted[ref] = append(p.wanted[ref], edits...)
		// What is recorded stays until undoTheRest, when every resource has had its say.
		result, err := p.converge(ctx, ref, &stored, func(made []fields.Edit) []fields.Edit {
			return append(slices.DeleteFunc(slices.Clone(made), func(old fields.Edit) bool {
				return slices.ContainsFunc(p.wanted[ref], old.Contradicts)
			}), edits...)
		})
		if _, notYet := errors.AsType[notYetError](err); notYet {
			waiting, p.Result.Lingers = err.Error(), true
			continue
		} else if err != nil {
			return "", fmt.Errorf("patch %s: %w", ref, apply.NameField(err, o.Content))
		}
		p.noteAltered(ref, fields.Overridden(o.Content, result))
		if waiting == "" {
			if waiting, err = p.readiness(o, ref, result); err != nil {
				return "", fmt.Errorf("%s: %w", ref, err)
			}
		}
	}
	return waiting, nil
}

// overtaken reports whether the targets may be those of a later namespace of the name, whose record would never take the patch back.
func (p *patching) overtaken(o render.Object, targets []unstructured.Unstructured) bool {
	ns := p.job.Namespace
	if o.Ref.IsNamespace(ns.Name) {
		return string(targets[0].GetUID()) != ns.UID
	}
	if p.namespaces == nil {
		return false
	}
	now := p.namespaces.Get(mirror.Key{Name: ns.Name})
	return now == nil || string(now.UID) != ns.UID
}

func (p *patching) find(ctx context.Context, o render.Object) ([]unstructured.Unstructured, error) {
	if err := p.Inventory.FollowTarget(ctx, p.record.Namespace, o.Ref); err != nil {
		return nil, err
	}
	handle := p.Inventory.Client.Handle(o.Ref, o.Content.GroupVersionKind().Version, kube.PatchVerbs)
	if o.Selector != nil {
		list, err := handle.List(ctx, o.Selector.String())
		if err != nil {
			return nil, err
		}
		return list.Items, nil
	}
	stored, err := handle.Get(ctx)
	if err != nil {
		return nil, err
	}
	return []unstructured.Unstructured{*stored}, nil
}

// undoTheRest takes back every recorded edit that no resource has asked for in
// this run. With gone set it skips the namespace and what is in it.
func (p *patching) undoTheRest(ctx context.Context, gone bool) error {
	for _, target := range slices.Clone(p.record.Targets) {
		ref, wanted := target.Ref(), p.wanted[target.Ref()]
		stale := slices.ContainsFunc(target.Edits, func(edit fields.Edit) bool { return !slices.ContainsFunc(wanted, edit.Same) })
		if !stale || (gone && p.isTenants(ref)) {
			continue
		}
		err := p.undo(ctx, target, func(*unstructured.Unstructured) []fields.Edit { return wanted })
		if _, notYet := errors.AsType[notYetError](err); err != nil && !notYet { // apply has said what that waits for
			return err
		}
	}
	return nil
}

func (p *patching) isTenants(ref render.Ref) bool {
	return ref.Namespace == p.record.Namespace || ref.IsNamespace(p.record.Namespace)
}

// undo takes back all of a target's edits but those that stay.
func (p *patching) undo(ctx context.Context, target records.Target, staying func(*unstructured.Unstructured) []fields.Edit) error {
	stored, err := p.Inventory.Client.Handle(target.Ref(), target.GroupVersionKind().Version, kube.PatchVerbs).Get(ctx)
	if kindGone(err) { // perhaps only the version is
		stored, err = p.Inventory.Client.Handle(target.Ref(), "", kube.PatchVerbs).Get(ctx)
	}
	if err == nil {
		wanted := staying(stored)
		_, err = p.converge(ctx, target.Ref(), stored, func([]fields.Edit) []fields.Edit { return wanted })
	}
	if kindGone(err) || apierrors.IsNotFound(err) {
		target.Edits = nil
		err = p.store(ctx, target)
	}
	if err != nil {
		return fmt.Errorf("take the patch off %s: %w", target.Ref(), err)
	}
	return nil
}

// converge brings a target to the edits that choose gives for those made, and returns it as it then is.
func (p *patching) converge(ctx context.Context, ref render.Ref, stored *unstructured.Unstructured,
	choose func(made []fields.Edit) []fields.Edit,
) (*unstructured.Unstructured, error) {
	handle := p.Inventory.Client.Handle(ref, stored.GroupVersionKind().Version, kube.PatchVerbs)
	var result *unstructured.Unstructured
	target := records.Target{APIVersion: stored.GetAPIVersion(), Kind: stored.GetKind(), Namespace: ref.Namespace, Name: ref.Name, UID: stored.GetUID()}
	earlier := p.made(target)
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var err error
		if result != nil {
			if stored, err = handle.Get(ctx); err != nil {
				return err
			}
			if stored.GetUID() != target.UID { // perhaps with its whole namespace, which the next run finds out
				return cause.New(v1alpha1.ReasonConflict, errors.New("it was replaced meanwhile"))
			}
		}
		made := p.made(target)
		made = slices.Concat(made, p.inherited(ref, stored, made))
		plan := fields.PlanEdits(stored, made, choose(made))
		// A new label can refuse what a backup brings, and the backup may know what an edit replaced. A change of access never waits.
		if result = plan.Result; p.job.Restoring && p.isTenants(ref) && len(plan.Added) > 0 && !render.IsRBAC(ref.Kind) {
			return notYetError{fmt.Errorf("%s %s", ref, decide.AwaitsRestore)}
		}
		if err := p.checkUncontested(ctx, handle, ref, stored, made, plan); err != nil {
			return err
		}
		target.Edits = slices.Concat(made, plan.Added)
		if err := p.store(ctx, target); err != nil {
			return err
		}
		if err := p.leaveNotes(ref, stored, plan); err != nil {
			return err
		}
		patched, err := send(ctx, handle, stored, plan.Result)
		if err != nil {
			return err
		}
		result = patched
		if target.Edits = slices.Concat(plan.Kept, plan.Added); patched.GetResourceVersion() == stored.GetResourceVersion() {
			return p.store(ctx, target)
		}
		if changed := fields.LeavesOf(stored).Changed(fields.LeavesOf(patched)); !slices.EqualFunc(earlier, target.Edits, fields.Edit.Same) || !p.job.Active {
			p.Reports = append(p.Reports, apply.Report{Reason: apply.Changed, Object: apply.ReferenceTo(stored), Namespace: p.record.Namespace, Fields: ownership.WithoutMarks(changed)})
		}
		if ref.IsNamespace(p.record.Namespace) {
			p.Result.PatchedNamespace = patched.GetResourceVersion()
		}
		return errors.Join(p.store(ctx, target), p.reportUndone(stored, plan.Kept, earlier))
	})
	return result, err
}

// reportUndone tells of the edits that someone had taken off the stored object, and that are now back.
// An edit is recorded before it is made, so only one that an Active part had before this run counts.
func (p *patching) reportUndone(stored *unstructured.Unstructured, kept, earlier []fields.Edit) error {
	had := slices.DeleteFunc(slices.Clone(kept), func(edit fields.Edit) bool { return !p.job.Active || !slices.ContainsFunc(earlier, edit.Same) })
	report := apply.Report{Reason: apply.Repaired, Object: apply.ReferenceTo(stored), Namespace: p.record.Namespace, Fields: fields.Undone(had, stored)}
	if len(report.Fields) == 0 {
		return nil
	}
	managed, err := fields.Read(stored, stored)
	if err == nil {
		report.Managers = managed.Writers(report.Fields)
		p.Reports = append(p.Reports, report)
	}
	return err
}

// made returns the recorded edits of this very object.
func (p *patching) made(target records.Target) []fields.Edit {
	for _, recorded := range p.record.Targets {
		if recorded.Ref() == target.Ref() && cmp.Or(recorded.UID, target.UID) == target.UID {
			return recorded.Edits
		}
	}
	return nil
}

// store saves a target's edits, if they differ from those recorded.
func (p *patching) store(ctx context.Context, target records.Target) error {
	before := len(p.record.Targets)
	unchanged := slices.EqualFunc(p.made(target), target.Edits, fields.Edit.Same)
	if unchanged && len(target.Edits) > 0 {
		return nil
	}
	p.record.Targets = slices.DeleteFunc(p.record.Targets, func(other records.Target) bool { return other.Ref() == target.Ref() })
	if len(target.Edits) > 0 {
		p.record.Targets = append(p.record.Targets, target)
	} else if len(p.record.Targets) == before {
		return nil
	}
	return p.records.Save(ctx, p.record)
}

// send patches the difference, if there is one, provided that the object has not changed. It returns the object as it then is.
func send(ctx context.Context, handle kube.Handle, before, after *unstructured.Unstructured, dryRun ...string) (*unstructured.Unstructured, error) {
	patched, err := handle.Update(ctx, before, after, patchManager, dryRun...)
	return patched, render.Redact(err, before)
}
