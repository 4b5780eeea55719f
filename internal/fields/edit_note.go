package fields

import (
	"encoding/json"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// maxNote keeps a note well within what an object's annotations may hold.
const maxNote = 32 << 10

// Noted returns the edits that an object claims to have had. Anyone may have written that, so what can't be read claims none.
func Noted(object *unstructured.Unstructured) (edits []Edit) {
	note := object.GetAnnotations()[v1alpha1.AnnotationPatched]
	if len(note) > maxNote || kjson.Unmarshal([]byte(note), &edits) != nil {
		return nil
	}
	return slices.DeleteFunc(edits, func(e Edit) bool { return len(e.Path) == 0 })
}

// Note has an object tell of those of the edits that hold in it. Of two that are the same, the first counts.
func Note(object *unstructured.Unstructured, edits []Edit) error {
	var holding []Edit
	for _, edit := range edits {
		if !slices.ContainsFunc(holding, edit.Same) && edit.HoldsIn(object) {
			holding = append(holding, edit)
		}
	}
	note, err := json.Marshal(holding)
	if err != nil {
		return fmt.Errorf("encode the annotation %s: %w", v1alpha1.AnnotationPatched, err)
	}
	path := []string{"metadata", "annotations", v1alpha1.AnnotationPatched}
	if len(holding) == 0 || len(note) > maxNote {
		unstructured.RemoveNestedField(object.Object, path...)
		return nil
	}
	return unstructured.SetNestedField(object.Object, string(note), path...)
}
