package offline

import (
	"slices"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// findConflicts finds the objects for which the server would fail a part with Conflict, in a cluster that starts empty.
func findConflicts(objects []Object, found func(Object, error)) {
	ledger, about := decide.Ledger{}, map[render.Ref][]Object{}
	for _, o := range objects {
		if o.Ref.Name == "" {
			continue
		}
		if about[o.Ref] = append(about[o.Ref], o); o.Spec.Mode == v1alpha1.ModePatch {
			continue
		}
		desired, err := decide.DesiredOf(o.Object, o.Namespace)
		if err == nil {
			err = ledger.Add(decide.Part{Component: o.Component, Namespace: o.Namespace}, o.Ref, *desired)
		}
		if err != nil {
			found(o, err)
		}
	}
	// Each patch is held to what has stood so far, so that many alike cost no more than one.
	standing := map[render.Ref][]ownEdit{}
	for _, o := range objects {
		if o.Spec.Mode != v1alpha1.ModePatch || o.Ref.Name == "" {
			continue
		}
		edits := fields.Edits(o.Content)
		if _, begun := standing[o.Ref]; !begun {
			standing[o.Ref] = enforced(about[o.Ref])
		}
		for _, edit := range edits {
			at := slices.IndexFunc(standing[o.Ref], func(other ownEdit) bool { return edit.Contradicts(other.Edit) || edit.Same(other.Edit) })
			if at < 0 {
				standing[o.Ref] = append(standing[o.Ref], ownEdit{edit, o})
			} else if other := standing[o.Ref][at]; edit.Contradicts(other.Edit) {
				found(o, other.conflict())
			}
		}
	}
}

// ownEdit is a field that an object's manifest or a patch sets.
type ownEdit struct {
	fields.Edit
	of Object
}

func (e ownEdit) conflict() error {
	if e.of.Owned() {
		return decide.EnforcedBy(e.of.Component)
	}
	return decide.SetOtherwise(e.String(), e.of.Component, e.of.Namespace)
}

// enforced returns the fields of the first of an object's manifests, if a repair would put them back.
func enforced(about []Object) (edits []ownEdit) {
	at := slices.IndexFunc(about, Object.Owned)
	if at < 0 || about[at].Spec.Mode == v1alpha1.ModeCreateOnce {
		return nil
	}
	for _, edit := range fields.Edits(about[at].Content) {
		edits = append(edits, ownEdit{edit, about[at]})
	}
	return edits
}

func (f *faults) addConflict(o Object, err error) {
	ref := o.Ref
	if ref.Namespace == o.Namespace { // so that it is told once for all
		ref.Namespace = ""
	}
	f.add(o.Namespace, o.origin.Errorf(o.Path().String(), "%s: %s: %v", o.Path(), ref, err))
}
