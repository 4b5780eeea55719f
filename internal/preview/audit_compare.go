package preview

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// expectation is one object that a part should have, or patch.
type expectation struct {
	render.Object
	part         decide.Part
	paused, seen bool
}

// add gives all that is wrong with a paused part the state Paused, since that is why it is not repaired.
func (a *audit) add(e *expectation, f Finding) {
	if f.Namespace, f.Component = e.part.Namespace, e.part.Component; f.Ref == (render.Ref{}) {
		f.Ref = e.Ref
	}
	if e.paused && f.State != Note {
		f.State = Paused
	}
	a.findings = append(a.findings, f)
}

func (a *audit) compareKind(ctx context.Context, kind schema.GroupVersionKind, byNamespace map[string][]*expectation) error {
	all, names, only := slices.Concat(slices.Collect(maps.Values(byNamespace))...), sets.New[string](), ""
	for _, e := range all {
		names.Insert(e.Ref.Name)
	}
	if len(names) == 1 { // which spares us every other Secret in the cluster
		only = all[0].Ref.Name
	}
	var err error
	if a.schema, err = a.client.Schema(kind); err != nil {
		return err
	}
	err = a.client.Each(ctx, kind, "", only, func(stored *unstructured.Unstructured) error {
		var about []*expectation
		for _, e := range byNamespace[stored.GetNamespace()] {
			chosen := e.Ref.Name == stored.GetName() || (e.Selector != nil && e.Selector.Matches(labels.Set(stored.GetLabels())))
			if chosen && stored.GetDeletionTimestamp() == nil {
				e.seen, about = true, append(about, e)
			}
		}
		if err := a.compare(stored, about); err != nil {
			return fmt.Errorf("compare %s %s: %w", kind.Kind, stored.GetName(), err)
		}
		return nil
	})
	message := "It does not exist"
	if meta.IsNoMatchError(err) {
		message, err = fmt.Sprintf("The cluster has no kind %s in %s", kind.Kind, kind.GroupVersion()), nil
	}
	for _, e := range all {
		if !e.seen && e.Selector == nil {
			a.add(e, Finding{State: Missing, Message: message})
		}
	}
	return err
}

// compare holds one object to all that is expected of it.
func (a *audit) compare(stored *unstructured.Unstructured, about []*expectation) error {
	if len(about) == 0 {
		return nil
	}
	marks := ownership.Read(about[0].Ref.Kind, stored)
	c := decide.Case{Ref: about[0].Ref, Stored: &marks, Holder: &decide.Holder{}}
	c.Ref.Name = stored.GetName()
	if at := slices.IndexFunc(about, func(e *expectation) bool {
		return e.Owned() && e.part.Component == marks.Component && e.part.Namespace == marks.For
	}); at >= 0 {
		hash, err := ownership.HashOf(about[at].Object)
		if err != nil {
			return err
		}
		c.Sharer, c.Holder = marks.For, &decide.Holder{Now: hash, Latest: hash, Orphan: about[at].part.Orphan}
	} else if a.Components[marks.Component] == nil && !a.AllComponents {
		c.Holder = &decide.Holder{Now: marks.Hash, Latest: marks.Hash}
	}
	var errs []error
	patched := map[decide.Part]bool{}
	for i, e := range about {
		if e.Spec.Mode != v1alpha1.ModePatch {
			errs = append(errs, a.compareOurs(e, c, stored))
		} else if !patched[e.part] {
			patched[e.part], errs = true, append(errs, a.comparePatches(e, about[i:], stored))
		}
	}
	return errors.Join(errs...)
}

// comparePatches gives one finding for all of a part's patches that reach an object.
func (a *audit) comparePatches(first *expectation, about []*expectation, stored *unstructured.Unstructured) error {
	var edits []fields.Edit
	paths := sets.New[string]()
	for _, e := range about {
		if e.Spec.Mode == v1alpha1.ModePatch && e.part == first.part {
			edits = append(edits, fields.Edits(e.Content)...)
			paths.Insert(fields.Overridden(e.Content, stored)...)
		}
	}
	patched := fields.PlanEdits(stored, nil, edits).Result
	if before := fields.Summarize(first.Ref.Kind, stored); fields.Summarize(first.Ref.Kind, patched).Fingerprint != before.Fingerprint {
		a.addConflict(first, decide.EnforcedBy(before.Component))
		return nil
	}
	return a.addDiffers(first, stored, patched, sets.List(paths))
}

func (a *audit) compareOurs(e *expectation, c decide.Case, stored *unstructured.Unstructured) (err error) {
	if c.Desired, err = decide.DesiredOf(e.Object, e.part.Namespace); err != nil {
		return err
	}
	if c.Part = e.part; a.Components[c.Stored.Component] != nil {
		c.Holder.OtherAccount = !reflect.DeepEqual(a.Components[c.Stored.Component].Spec.ServiceAccountRef, a.Components[c.Component].Spec.ServiceAccountRef)
	}
	d := decide.Object(c)
	switch {
	case d.Action == decide.Conflict:
		a.addConflict(e, d.Err)
	case d.Action == decide.Wait:
		a.add(e, Finding{State: Differs, Message: "It " + d.Why})
	case d.Action == decide.Leave && e.Owned(): // perhaps another Component has it, and renders it alike
		d.Marks = c.Stored.Marks
	case d.Action == decide.HandOver && c.Stored.Protected && !d.Marks.Protected:
		a.add(e, Finding{State: Note, Message: lostSafeguards(c.Stored.Marks, d.Marks)})
	case d.Action == decide.Update && d.Marks.Protected && !c.Stored.Protected:
		a.add(e, Finding{State: Differs, Message: "It is not protected", Fields: []string{"metadata.labels." + v1alpha1.LabelProtected}})
	}
	if !d.Marks.Enforced() {
		return nil
	}
	manifest := e.Content.DeepCopy()
	d.Marks.Put(c.Ref, manifest)
	fields.KeepPlatformEntries(manifest, stored)
	managed, err := fields.Read(stored, manifest)
	if err != nil {
		return err
	}
	managed.Schema = a.schema
	difference := managed.Difference(c.Stored.Hash == c.Desired.Hash)
	return errors.Join(a.noteAdded(e, managed.Added()), a.addDiffers(e, stored, difference.Applied, ownership.WithoutMarks(difference.Paths)))
}

func (a *audit) addConflict(e *expectation, err error) {
	why := err.Error()
	a.add(e, Finding{State: Foreign, Message: strings.ToUpper(why[:1]) + why[1:]})
}

func (a *audit) noteAdded(e *expectation, added map[string]any) error {
	for _, path := range slices.Sorted(maps.Keys(added)) {
		value, err := json.Marshal(added[path])
		if err != nil {
			return err
		}
		note := Finding{State: Note, Fields: []string{path}, Message: "Someone has added " + path}
		if e.Ref.Kind.String() != "Secret" {
			note.Message += ": " + cause.Brief(string(value))
		}
		a.add(e, note)
	}
	return nil
}

func (a *audit) addDiffers(e *expectation, stored, applied *unstructured.Unstructured, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	ref := e.Ref
	ref.Name = stored.GetName()
	diff, err := Diff(unmarked(ref, stored, e.part.Namespace), unmarked(ref, applied, e.part.Namespace))
	a.add(e, Finding{Ref: ref, State: Differs, Fields: paths, Diff: diff})
	return err
}
