package rollout

import (
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Target is a revision, and the namespaces that get it. A rollout leads from the stable one to the spec's.
type Target struct {
	Revision, Selector string
	matcher            labels.Selector
}

// Wanted returns the Target of a Component's spec.
func Wanted(c *render.Component) Target {
	return Target{Revision: c.Revision.ID, Selector: c.Selector.String(), matcher: c.Selector}
}

// Stable returns the last Target that passed all its waves. That of a new Component has no Revision.
func Stable(status *v1alpha1.ComponentStatus) Target {
	matcher, err := labels.Parse(status.StableSelector)
	if err != nil { // someone has edited the status: the waves run again, and mend it
		matcher = labels.Nothing()
	}
	return Target{Revision: status.StableRevision, Selector: status.StableSelector, matcher: matcher}
}

// Same reports whether there is nothing to roll out between the two.
func (t Target) Same(other Target) bool {
	return t.Revision == other.Revision && t.Selector == other.Selector
}

// Selects reports whether a namespace with those labels gets the revision.
func (t Target) Selects(namespace labels.Set) bool { return t.matcher.Matches(namespace) }

// Gives reports whether a namespace with those labels gets that very revision.
func (t Target) Gives(revision string, namespace labels.Set) bool {
	return t.Revision == revision && t.Selects(namespace)
}

// Baseline names what a part has regressed from if it fails in a rollout that starts here.
func (t Target) Baseline() string { return render.Digest([]byte(t.Revision + " " + t.Selector)) }
