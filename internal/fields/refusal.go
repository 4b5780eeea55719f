package fields

// An apply only adds and overwrites. After some edits that is not enough: with a Service's port changed,
// or a probe of another type, the editor's fields and ours together are invalid, and no retry would help.

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	// immutable matches how the API server and common CRDs word a field that cannot change.
	immutable = regexp.MustCompile(`(?i)immutable|(cannot|may not|can not|must not) (be )?(change|update|modif)|updates to .* are forbidden`)
	subscript = regexp.MustCompile(`\[[^]]*]`)
	initial   = regexp.MustCompile(`\.[A-Z]`)
	dataKey   = regexp.MustCompile(`^data\[(.+)]$`)
)

// OnlyImmutable reports whether a new object would pass where the update did not.
// Any other 422 is a typo, and no reason to delete a healthy object.
func OnlyImmutable(err error) bool {
	causes := causesOf(err)
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool { return !immutable.MatchString(c.Message) })
}

func causesOf(err error) []metav1.StatusCause {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || status.ErrStatus.Details == nil {
		return nil
	}
	return status.ErrStatus.Details.Causes
}

// place is a path of field names, whatever list entries lie between them.
type place []string

func (p place) holds(names []string) bool {
	return len(names) >= len(p) && slices.Equal(place(names[:len(p)]), p)
}

// clashesOf returns where an invalid object's fields may clash.
// The server names one side of a clash, so that is the field's parent, unless the parent is all of the spec.
func clashesOf(err error) (places []place) {
	for _, c := range causesOf(err) {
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

// Clashing returns the last editor's fields in the places that a refusal of the apply names.
func (m *Managed) Clashing(refusal error) *fieldpath.Set {
	places, clashing := clashesOf(refusal), fieldpath.NewSet()
	var latest *metav1.Time
	for _, other := range m.others {
		switch theirs := within(other.fields, m.ours, places); {
		case theirs.Empty():
		case latest == nil || latest.Before(other.Time):
			clashing, latest = theirs, other.Time
		case !other.Time.Before(latest):
			clashing = clashing.Union(theirs)
		}
	}
	return clashing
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
