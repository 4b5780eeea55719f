package removals

import (
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// spentAfter is how long a used approval outlasts its last removal, for a change that arrives bit by bit.
const spentAfter = 5 * time.Second

// approval follows a Component's approval annotation. A GitOps tool puts that back for ever, so each value is good once.
type approval struct {
	value      string
	generation int64
	// usedAt is when it last let a removal begin or end. Returned means that it was spent before it came.
	usedAt          time.Time
	spent, returned bool
	used            []v1alpha1.UsedApproval
}

func inTime(value string, now time.Time) bool {
	at, err := time.Parse(time.RFC3339, value)
	return err == nil && now.Sub(at).Abs() <= Window
}

// follow takes in the annotation. An approval covers one edit, even one that removes nothing, and no later one.
func (a *approval) follow(c *v1alpha1.Component, edited bool, now time.Time) {
	value := c.Annotations[v1alpha1.AnnotationApproveRemovals]
	if !a.usedAt.IsZero() && (edited || value != a.value) {
		a.spend(now)
	}
	if a.generation = c.Generation; value != a.value {
		*a = approval{value: value, generation: c.Generation, used: a.used}
		if at := slices.IndexFunc(a.used, a.is); at >= 0 {
			// Only a restart finds one that is under way.
			a.usedAt, a.returned = now, a.used[at].Generation == 0
			if a.spent = a.used[at].Generation != c.Generation; a.spent {
				a.used[at].Generation = 0
			}
		}
	}
	if edited {
		a.UseApproval(now)
	}
}

func (a *approval) is(used v1alpha1.UsedApproval) bool { return used.Value == a.value }

// UseApproval reports whether there is an approval for a removal that waits.
func (a *approval) UseApproval(now time.Time) bool {
	if a.spent || !inTime(a.value, now) {
		return false
	}
	if a.usedAt.IsZero() {
		a.note(a.generation, now)
	}
	a.usedAt = now
	return true
}

func (a *approval) spend(now time.Time) {
	if !a.spent && (inTime(a.value, now) || !a.usedAt.IsZero()) {
		a.spent = true
		a.note(0, now)
	}
}

// note also forgets those that are too old to count.
func (a *approval) note(generation int64, now time.Time) {
	a.used = slices.DeleteFunc(a.used, func(used v1alpha1.UsedApproval) bool { return a.is(used) || !inTime(used.Value, now) })
	a.used = append(a.used, v1alpha1.UsedApproval{Value: a.value, Generation: generation})
}

// UsedApprovals is for the status, where it must be stored before a removal begins.
func (a *approval) UsedApprovals() []v1alpha1.UsedApproval { return slices.Clone(a.used) }

// MayClear reports whether the annotation can go, given the status as it is stored. One that has come back stays, or we would fight over it.
func (a *approval) MayClear(stored *v1alpha1.ComponentStatus) bool {
	return a.spent && !a.returned && slices.Equal(stored.UsedApprovals, a.used)
}
