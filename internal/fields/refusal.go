package fields

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
)

var (
	subscript = regexp.MustCompile(`\[[^]]*]`)
	initial   = regexp.MustCompile(`\.[A-Z]`)
	dataKey   = regexp.MustCompile(`^data\[(.+)]$`)
)

// Invalid returns the causes for which the API server's own validation has refused an object. It has none for a
// refusal by admission, which can take any code and causes, but whose message always starts otherwise.
func Invalid(err error) []metav1.StatusCause {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return nil
	}
	details := refusal.ErrStatus.Details
	own := apierrors.NewInvalid(schema.GroupKind{Group: details.Group, Kind: details.Kind}, details.Name, nil)
	if !strings.HasPrefix(refusal.Error(), own.Error()) {
		return nil
	}
	return details.Causes
}

// place is a path of field names, whatever list entries lie between them.
type place []string

func (p place) holds(names []string) bool {
	return len(names) >= len(p) && slices.Equal(place(names[:len(p)]), p)
}

// clashesOf returns where an invalid object's fields may clash.
// The server names one side of a clash, so that is the field's parent, unless the parent is all of the spec.
func clashesOf(err error) (places []place) {
	for _, c := range Invalid(err) {
		if key := dataKey.FindStringSubmatch(c.Field); key != nil {
			places = append(places, place{"data", key[1]}, place{"binaryData", key[1]})
			continue
		}
		// The server names a few fields as Go does, such as spec.LoadBalancerSourceRanges.
		names := strings.Split(initial.ReplaceAllStringFunc(subscript.ReplaceAllString(c.Field, ""), strings.ToLower), ".")
		if len(names) > 2 && !strings.HasSuffix(c.Field, "]") {
			names = names[:len(names)-1]
		}
		if len(names) > 1 && names[0] != "metadata" {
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
