package nsmeta

import (
	"encoding/json"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// maxNotes keeps the notes well within what an object's annotations may hold.
const maxNotes = 64 << 10

// Notes is the patched annotation: what each Component would take back. Package records knows what a note holds.
type Notes map[string]json.RawMessage

// NotesIn reads an object's. Anyone may have written those, so what can't be read claims nothing.
func NotesIn(annotations map[string]string) (notes Notes) {
	text := annotations[v1alpha1.AnnotationPatched]
	if text == "" || len(text) > maxNotes || json.Unmarshal([]byte(text), &notes) != nil {
		return nil
	}
	return notes
}

// String is empty if there is nothing to note, or too much.
func (n Notes) String() string {
	if len(n) == 0 {
		return ""
	}
	text, err := json.Marshal(n)
	if len(text) > maxNotes || err != nil { // only a note that is no JSON fails, and neither source gives one
		return ""
	}
	return string(text)
}
