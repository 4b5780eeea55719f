package preview

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// expectation is one object that a part should have, or patch.
type expectation struct {
	render.Object
	component, namespace string
	paused, seen         bool
}

// add gives all that is wrong with a paused part the state Paused, since that is why it is not repaired.
func (a *audit) add(e *expectation, f change.Finding) {
	if f.Namespace, f.Component = e.namespace, e.component; f.Ref == (render.Ref{}) {
		f.Ref = e.Ref
	}
	if e.paused && f.State != change.Note {
		f.State = change.Paused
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
	err := a.client.Each(ctx, kind, "", only, func(stored *unstructured.Unstructured) error {
		for _, e := range byNamespace[stored.GetNamespace()] {
			chosen := e.Ref.Name == stored.GetName() || (e.Selector != nil && e.Selector.Matches(labels.Set(stored.GetLabels())))
			if chosen && stored.GetDeletionTimestamp() == nil {
				e.seen = true
				if err := a.compare(e, stored); err != nil {
					return fmt.Errorf("compare %s: %w", e.Ref, err)
				}
			}
		}
		return nil
	})
	message := "It does not exist"
	if meta.IsNoMatchError(err) {
		message, err = fmt.Sprintf("The cluster has no kind %s in %s", kind.Kind, kind.GroupVersion()), nil
	}
	for _, e := range all {
		if !e.seen && e.Selector == nil {
			a.add(e, change.Finding{State: change.Missing, Message: message})
		}
	}
	return err
}

func (a *audit) compare(e *expectation, stored *unstructured.Unstructured) error {
	marks := ownership.Read(e.Ref.Kind, stored)
	ours := marks.Component == e.component || marks.Tampered
	if !ours && marks.Labelled && e.Spec.Adopt && e.Owned() {
		a.add(e, change.Finding{State: change.Note, Message: takeover(marks, e.Spec.Protect)})
	}
	switch {
	case e.Spec.Mode == v1alpha1.ModePatch:
		return a.addDiffers(e, stored, fields.PlanEdits(stored, nil, fields.Edits(e.Content)).Result, fields.Overridden(e.Content, stored))
	case e.Spec.Mode == v1alpha1.ModeInitial:
	case !ours && !e.Spec.Adopt && marks.Component != "":
		a.add(e, change.Finding{State: change.Foreign, Message: "It belongs to Component " + marks.Component})
	case !ours && !e.Spec.Adopt:
		a.add(e, change.Finding{State: change.Foreign, Message: "It is someone else's, and the resource has no adopt: true"})
	case e.Spec.Protect && marks.Component == e.component && !marks.Protected:
		a.add(e, change.Finding{State: change.Differs, Message: "It is not protected", Fields: []string{"metadata.labels." + v1alpha1.LabelProtected}})
		fallthrough
	default:
		return a.compareFields(e, stored, marks)
	}
	return nil
}

func (a *audit) compareFields(e *expectation, stored *unstructured.Unstructured, marks ownership.Object) error {
	if e.Spec.Mode == v1alpha1.ModeCreateOnce {
		return nil
	}
	hash, err := ownership.HashOf(e.Object)
	if err != nil {
		return err
	}
	managed, err := fields.Read(stored, e.Content)
	if err != nil {
		return err
	}
	difference := managed.Difference(marks.Hash == hash)
	for _, path := range slices.Sorted(maps.Keys(difference.Added)) {
		value, err := json.Marshal(difference.Added[path])
		if err != nil {
			return err
		}
		note := change.Finding{State: change.Note, Fields: []string{path}, Message: "Someone has added " + path}
		if e.Ref.Kind.String() != "Secret" {
			note.Message += ": " + cause.Brief(string(value))
		}
		a.add(e, note)
	}
	return a.addDiffers(e, stored, difference.Applied, difference.Paths)
}

func (a *audit) addDiffers(e *expectation, stored, applied *unstructured.Unstructured, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	ref := e.Ref
	ref.Name = stored.GetName()
	diff, err := change.Diff(unmarked(stored.DeepCopy()), unmarked(applied))
	a.add(e, change.Finding{Ref: ref, State: change.Differs, Fields: paths, Diff: diff})
	return err
}
