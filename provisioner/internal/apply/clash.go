package apply

// An apply only adds and overwrites. After some edits that is not enough: with a Service's port changed,
// or a probe of another type, the editor's fields and ours together are invalid, and no retry would help.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/nsonboard/nsonboard/provisioner/internal/ownership"
)

var (
	subscript = regexp.MustCompile(`\[[^]]*]`)
	initial   = regexp.MustCompile(`\.[A-Z]`)
	dataKey   = regexp.MustCompile(`^data\[(.+)]$`)
)

// place is a path of field names, whatever list entries lie between them.
type place []string

func (p place) holds(names []string) bool {
	return len(names) >= len(p) && slices.Equal(place(names[:len(p)]), p)
}

// clashesOf returns where an invalid object's fields may clash.
// The server names one side of a clash, so that is the field's parent, unless the parent is all of the spec.
func clashesOf(err error) (places []place) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	for _, c := range status.ErrStatus.Details.Causes {
		if key := dataKey.FindStringSubmatch(c.Field); key != nil && strings.Contains(c.Message, "binaryData") {
			places = append(places, place{"data", key[1]}, place{"binaryData", key[1]})
			continue
		}
		// The server spells a few fields as Go does, such as spec.LoadBalancerSourceRanges.
		names := strings.Split(initial.ReplaceAllStringFunc(subscript.ReplaceAllString(c.Field, ""), strings.ToLower), ".")
		if len(names) > 2 && !strings.HasSuffix(c.Field, "]") {
			names = names[:len(names)-1]
		}
		if len(names) > 1 && names[0] != "metadata" && !immutable.MatchString(c.Message) {
			places = append(places, names)
		}
	}
	return places
}

// undoClash repairs an object that was valid as rendered, and whose apply is now refused. It makes the
// last editor's fields in those places ours, so that the next apply drops them and nothing else.
func (t *target) undoClash(ctx context.Context, desired *unstructured.Unstructured, marks ownership.Marks, refusal error) error {
	live, err := t.handle.GetMetadata(ctx)
	if err != nil {
		return err
	}
	managers, moved, err := takeOver(live.GetManagedFields(), clashesOf(refusal))
	if err != nil || !moved {
		return errors.Join(refusal, err)
	}
	// Without its hash the object does not pass for intact, should the apply never come.
	marks.Hash = ""
	live.SetResourceVersion(t.stored.ResourceVersion)
	patch := marks.Patch(t.ref, live, true)
	metadata, _ := patch["metadata"].(map[string]any)
	metadata["managedFields"] = managers
	err = t.mirror.Write(t.key, func() (metav1.Object, error) {
		stored, err := t.handle.Patch(ctx, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: ownership.FieldManager})
		if err == nil {
			desired.SetResourceVersion(stored.GetResourceVersion())
		}
		return stored, err
	})
	if err != nil {
		return fmt.Errorf("undo an edit that clashes with the manifest: %w", err)
	}
	return t.apply(ctx, desired)
}

// takeOver moves the fields in those places from whoever last wrote there to our apply.
func takeOver(managers []metav1.ManagedFieldsEntry, places []place) (result []metav1.ManagedFieldsEntry, moved bool, err error) {
	ours := slices.IndexFunc(managers, ownership.IsOurApply)
	if ours < 0 {
		return nil, false, nil
	}
	sets := make([]*fieldpath.Set, len(managers))
	for i, manager := range managers {
		if sets[i] = fieldpath.NewSet(); manager.FieldsV1 != nil {
			if err := sets[i].FromJSON(strings.NewReader(manager.FieldsV1.GetRawString())); err != nil {
				return nil, false, fmt.Errorf("read the fields of manager %s: %w", manager.Manager, err)
			}
		}
	}
	clashing := map[int]*fieldpath.Set{}
	var latest *metav1.Time
	for i, manager := range managers {
		if theirs := within(sets[i], sets[ours], places); i != ours && !theirs.Empty() {
			if clashing[i] = theirs; latest == nil || latest.Before(manager.Time) {
				latest = manager.Time
			}
		}
	}
	for i, theirs := range clashing {
		if !managers[i].Time.Before(latest) {
			sets[i], sets[ours], moved = sets[i].Difference(theirs), sets[ours].Union(theirs), true
		}
	}
	for i, manager := range managers {
		var encoded bytes.Buffer
		if err := sets[i].ToJSONStream(&encoded); err != nil {
			return nil, false, fmt.Errorf("encode the fields of manager %s: %w", manager.Manager, err)
		}
		manager.FieldsV1 = metav1.NewFieldsV1(encoded.String())
		result = append(result, manager)
	}
	return result, moved, nil
}

// within returns another's fields in those places. It spares what is in a named entry, such as a sidecar, that is not ours.
func within(theirs, ours *fieldpath.Set, places []place) *fieldpath.Set {
	found := fieldpath.NewSet()
	theirs.Iterate(func(path fieldpath.Path) {
		var names []string
		for i, element := range path {
			if element.FieldName != nil {
				names = append(names, *element.FieldName)
			}
			if key := element.Key; key != nil && len(*key) == 1 && (*key)[0].Name == "name" && !ours.Has(path[:i+1]) {
				return
			}
		}
		if slices.ContainsFunc(places, func(p place) bool { return p.holds(names) }) {
			found.Insert(path)
		}
	})
	return found
}
