package preview

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/nsonboard/nsonboard/internal/apply"
	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// changesOf leaves out the writes that would change only nsonboard's own marks.
func changesOf(dryRun *kube.DryRun, component string) ([]change.Change, error) {
	var changes []change.Change
	for _, step := range dryRun.Steps {
		c := change.Change{Ref: step.Ref, Action: actionOf(step, component), After: step.After.DeepCopy()}
		if c.Action == change.Adopt {
			c.Warning = takeover(ownership.Read(step.Ref.Kind, step.Before), ownership.Read(step.Ref.Kind, step.After).Protected)
		}
		if c.Action != change.Delete {
			var err error
			if c.Diff, err = change.Diff(unmarked(step.Before), unmarked(step.After)); err != nil {
				return nil, fmt.Errorf("compare %s: %w", step.Ref, err)
			}
		}
		if c.Action != change.Update || c.Diff != "" {
			changes = append(changes, c)
		}
	}
	return changes, nil
}

// failClashes fails a namespace that would make an object otherwise than an earlier one, whose dry run its own could not see.
func failClashes(outcomes []change.Outcome) {
	first := map[render.Ref]ownership.Marks{}
	for i := range outcomes {
		o := &outcomes[i]
		o.Changes = slices.DeleteFunc(o.Changes, func(c change.Change) bool {
			if c.Action != change.Create && c.Action != change.Adopt {
				return false
			}
			ours := ownership.Read(c.Ref.Kind, c.After).Marks
			theirs := cmp.Or(first[c.Ref], ours)
			first[c.Ref] = theirs
			if theirs.Hash == ours.Hash {
				return false
			}
			o.Err = cmp.Or(o.Err, fmt.Errorf("%s: %w", c.Ref, apply.RenderedOtherwise(theirs.For)))
			return true
		})
	}
}

// takeover says what an adoption means for the Component that has the object, if one does.
func takeover(before ownership.Object, protected bool) (warning string) {
	if before.Labelled {
		warning = "It belongs to Component " + before.Component + ", which would fail with Conflict for as long as it renders the object too"
	}
	if before.Protected && !protected {
		warning += ". It would no longer be protected"
	}
	return warning
}

func actionOf(step *kube.Step, component string) change.Action {
	ours := func(object *unstructured.Unstructured) bool {
		marks := ownership.Read(step.Ref.Kind, object)
		return marks.Component == component && marks.Labelled
	}
	switch {
	case step.After == nil:
		return change.Delete
	case step.Before == nil:
		return change.Create
	case step.Deleted:
		return change.Recreate
	case ours(step.After) && !ours(step.Before):
		return change.Adopt
	case ours(step.Before) && !ours(step.After):
		return change.Release
	default:
		return change.Update
	}
}

func unmarked(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	ownership.Strip(object)
	return object.Object
}
