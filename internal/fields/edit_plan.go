package fields

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// EditPlan is how to bring one object from the edits made to the edits wanted.
type EditPlan struct {
	// Result is the object as it should be.
	Result *unstructured.Unstructured
	// Kept and Added are the edits to take back one day. What the object had of itself is in neither.
	Kept, Added []Edit
	// Overwriting are the edits, old or new, that replace a value which is there now.
	Overwriting []Edit
}

// PlanEdits undoes the edits that are no longer wanted, and applies the rest.
func PlanEdits(stored *unstructured.Unstructured, made, wanted []Edit) EditPlan {
	plan := EditPlan{Result: stored.DeepCopy()}
	for _, edit := range slices.Backward(made) {
		if slices.ContainsFunc(wanted, edit.Same) {
			plan.Kept = slices.Insert(plan.Kept, 0, edit)
		} else {
			edit.Undo(plan.Result.Object)
		}
	}
	for _, edit := range wanted {
		edit.Replaced = nil
		if edit.Apply(plan.Result.Object) && !slices.ContainsFunc(plan.Kept, edit.Same) {
			plan.Added = append(plan.Added, edit)
		}
		if edit.Replaced != nil {
			plan.Overwriting = append(plan.Overwriting, edit)
		}
	}
	return plan
}
