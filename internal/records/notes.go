package records

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/nsonboard/nsonboard/internal/fields"
	"github.com/nsonboard/nsonboard/internal/kube"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Note repeats, on a tenant's object, what one record says of it. A backup of the namespace holds no record, but it holds the notes.
// Values stay on the object that they are from, since more people may read a Namespace.
type Note struct {
	Edits []fields.Edit `json:"edits,omitempty"`
	// Kinds is on the Namespace, and names those of the other objects that have a note.
	Kinds []metav1.TypeMeta `json:"kinds,omitempty"`
}

// Encode returns nil for a note that says nothing.
func (n Note) Encode() json.RawMessage {
	if len(n.Edits)+len(n.Kinds) == 0 {
		return nil
	}
	text, err := json.Marshal(n)
	if err != nil { // edits come from JSON, and so go back to it
		return nil
	}
	return text
}

func decodeNote(text json.RawMessage) (note Note) {
	if kjson.Unmarshal(text, &note) != nil {
		return Note{}
	}
	return note
}

// Holding returns the edits of a note that hold in an object.
func Holding(note json.RawMessage, object *unstructured.Unstructured) []fields.Edit {
	return slices.DeleteFunc(decodeNote(note).Edits, func(e fields.Edit) bool { return len(e.Path) == 0 || !e.HoldsIn(object) })
}

func (r *Record) namespaceNote() (note Note) {
	for _, target := range r.Targets {
		switch kind := (metav1.TypeMeta{APIVersion: target.APIVersion, Kind: target.Kind}); {
		case target.Ref().IsNamespace(r.Namespace):
			note.Edits = target.Edits
		case target.Namespace == r.Namespace && !slices.Contains(note.Kinds, kind):
			note.Kinds = append(note.Kinds, kind)
		}
	}
	slices.SortFunc(note.Kinds, func(a, b metav1.TypeMeta) int { return strings.Compare(a.Kind+a.APIVersion, b.Kind+b.APIVersion) })
	return note
}

// Unrecorded returns the edits that a restored namespace's notes give to a part, that hold, and that are on no record of the namespace.
// It passes over a kind that the client may not read, and so could not have patched.
func (s *Store) Unrecorded(ctx context.Context, client *kube.Client, key queue.Key, namespaceNote json.RawMessage) (targets []Target, err error) {
	all := s.in(key.Namespace, func(*Record) bool { return true })
	look := func(object *unstructured.Unstructured) error {
		target := Target{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID()}
		target.Edits = slices.DeleteFunc(Holding(nsmeta.NotesIn(object.GetAnnotations())[key.Component], object), func(edit fields.Edit) bool {
			return slices.ContainsFunc(all, func(r *Record) bool { return slices.ContainsFunc(r.EditsOf(target.Ref()), edit.Touches) })
		})
		if len(target.Edits) > 0 {
			targets = append(targets, target)
		}
		return nil
	}
	note := decodeNote(namespaceNote)
	for _, kind := range append(note.Kinds, metav1.TypeMeta{APIVersion: "v1", Kind: "Namespace"}) {
		switch ref := (render.Ref{Kind: kind.GroupVersionKind().GroupKind(), Name: key.Namespace}); {
		case !ref.IsNamespace(key.Namespace):
			err = client.Each(ctx, kind.GroupVersionKind(), key.Namespace, "", look)
		case len(note.Edits) > 0:
			var namespace *unstructured.Unstructured
			if namespace, err = client.Handle(ref, "v1", kube.PatchVerbs).Get(ctx); err == nil {
				err = look(namespace)
			}
		}
		if err != nil && !apierrors.IsForbidden(err) && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("look for restored patches of each %s: %w", kind.Kind, err)
		}
	}
	return targets, nil
}

// PatchedKeys returns, under "labels" and "annotations", those of a Namespace that its notes say Components have set.
func PatchedKeys(ns metav1.Object) map[string][]string {
	keys := map[string][]string{}
	for _, note := range nsmeta.NotesIn(ns.GetAnnotations()) {
		for _, edit := range decodeNote(note).Edits {
			if len(edit.Path) == 3 {
				keys[edit.Path[1]] = append(keys[edit.Path[1]], edit.Path[2])
			}
		}
	}
	return keys
}
