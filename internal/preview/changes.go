package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/decide"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Change is what would happen to one object.
type Change struct {
	Action decide.Action
	Ref    render.Ref
	// Diff never holds a Secret's data.
	Diff string
	// Note is about an object that changes hands, or loses a safeguard.
	Note string
	// After is the object as it would be stored, or nil. It is not for showing.
	After *unstructured.Unstructured
}

// Writes reports whether After means anything. An object that is handed over is written by its heir.
func (c Change) Writes() bool { return c.Action != decide.HandOver }

func changesOf(dryRun *kube.DryRun, actions map[render.Ref]decide.Action, namespace string) (changes []Change, err error) {
	for _, step := range dryRun.Steps {
		// A patch's target is not ours to decide on.
		if changes, err = AddChange(changes, cmp.Or(actions[step.Ref], decide.Update), *step, namespace); err != nil {
			return nil, err
		}
	}
	return changes, nil
}

// AddChange leaves out a write that would change only nsonboard's own marks, unless they were a safeguard.
func AddChange(changes []Change, action decide.Action, step kube.Step, namespace string) (_ []Change, err error) {
	c := Change{Ref: step.Ref, Action: action, After: step.After.DeepCopy()}
	if c.Action == decide.HandOver { // of which the giver tells
		c.Action = decide.Update
	}
	if step.Before != nil && step.After != nil {
		c.Note = lostSafeguards(ownership.Read(step.Ref.Kind, step.Before).Marks, ownership.Read(step.Ref.Kind, step.After).Marks)
	}
	if step.After != nil {
		if c.Diff, err = Diff(unmarked(step.Ref, step.Before, namespace), unmarked(step.Ref, step.After, namespace)); err != nil {
			return nil, fmt.Errorf("compare %s: %w", step.Ref, err)
		}
	}
	if c.Action != decide.Update || c.Diff != "" || c.Note != "" {
		changes = append(changes, c)
	}
	return changes, nil
}

// failClashes fails a namespace that would make an object otherwise than an earlier one, whose dry run its own could not see.
func failClashes(component string, outcomes []Outcome) {
	ledger := decide.Ledger{}
	for i := range outcomes {
		o := &outcomes[i]
		o.Changes = slices.DeleteFunc(o.Changes, func(c Change) bool {
			if c.Action != decide.Create && c.Action != decide.Adopt {
				return false
			}
			marks := ownership.Read(c.Ref.Kind, c.After)
			if !marks.Watched() {
				return false
			}
			err := ledger.Add(decide.Part{Component: component, Namespace: o.Namespace}, c.Ref, decide.Desired{Spec: &v1alpha1.Resource{}, Hash: marks.Hash})
			if err != nil {
				o.Err = cmp.Or(o.Err, fmt.Errorf("%s: %w", c.Ref, err))
			}
			return err != nil
		})
	}
}

func lostSafeguards(before, after ownership.Marks) string {
	var losses []string
	if before.Protected && !after.Protected {
		losses = append(losses, "would no longer be protected")
	}
	if !after.Keep && (before.Keep || (before.KeepOnExit && !after.KeepOnExit)) {
		losses = append(losses, "would become deletable: it is kept today, and would be deleted once it is no longer rendered")
	}
	switch {
	case len(losses) == 0 || !after.Watched():
		return ""
	case before.Component != after.Component:
		return "It is taken over from Component " + before.Component + ", and " + strings.Join(losses, ", and ")
	default:
		return "It " + strings.Join(losses, ", and ")
	}
}

// unmarked returns a copy of an object of a namespace's without nsonboard's marks, or nil for nil.
func unmarked(ref render.Ref, object *unstructured.Unstructured, namespace string) map[string]any {
	if object == nil {
		return nil
	}
	content := object.DeepCopy().Object
	content["metadata"] = ownership.Unmarked(mapAt(content, "metadata"), cmp.Or(ownership.Read(ref.Kind, object).For, namespace))
	return content
}
