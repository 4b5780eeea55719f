package nsmeta

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	maxRanges = 100
	// through is in no namespace's name.
	through = ".."
)

// Ranges builds a Component's status.outdated from all its namespaces, in order of name.
// Work goes in that order too, so a change of the whole fleet takes few ranges.
type Ranges struct {
	// Outdated is nil until the first Add.
	Outdated *v1alpha1.Outdated
	open     bool
}

// Skip is for a namespace that is up to date.
func (r *Ranges) Skip() { r.open = false }

// Add is for one that is not.
func (r *Ranges) Add(name string) {
	if r.Outdated == nil {
		r.Outdated = &v1alpha1.Outdated{}
	}
	if all := r.Outdated.Namespaces; r.open || len(all) == maxRanges {
		first, _, _ := strings.Cut(all[len(all)-1], through)
		all[len(all)-1] = first + through + name
	} else {
		r.Outdated.Namespaces = append(r.Outdated.Namespaces, name)
	}
	r.Outdated.Count++
	r.open = true
}

// IsOutdated reads a status.outdated, which may be nil.
func IsOutdated(outdated *v1alpha1.Outdated, name string) bool {
	return outdated != nil && slices.ContainsFunc(outdated.Namespaces, func(names string) bool {
		first, last, _ := strings.Cut(names, through)
		return first <= name && name <= cmp.Or(last, first)
	})
}
