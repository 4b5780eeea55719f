package removals

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Guard follows one Component's removals. It is not safe for concurrent use.
type Guard struct {
	// Served counts the namespaces that have a part now, leaving or not. The caller keeps it.
	Served int

	spec *v1alpha1.ComponentSpec
	held bool
	// edited asks for a hold to be weighed again, once the edit has shown who leaves.
	edited bool
	// A namespace that is to lose its objects waits, and then is cleared until it is done.
	waiting, cleared map[string]struct{}
	// unapproved holds the removals of the last Window that began without an approval.
	unapproved map[string]removal

	approval
}

type removal struct {
	began time.Time
	left  bool
}

// NewGuard returns a Guard that goes on from a Component's status: with its hold, and its count of recent removals.
func NewGuard(status *v1alpha1.ComponentStatus) *Guard {
	g := &Guard{
		held:    meta.IsStatusConditionTrue(status.Conditions, v1alpha1.ConditionRemovalsHeld),
		waiting: map[string]struct{}{}, cleared: map[string]struct{}{}, unapproved: map[string]removal{},
		approval: approval{used: slices.Clone(status.UsedApprovals)},
	}
	if recent := status.RecentRemovals; recent != nil {
		for i := range recent.Count {
			g.unapproved[fmt.Sprint("unnamed/", i)] = removal{began: recent.LastAt.Time, left: true}
		}
	}
	return g
}

// Configure takes in a new version of the Component.
func (g *Guard) Configure(c *v1alpha1.Component, edited bool, now time.Time) {
	first := g.spec == nil
	g.edited, g.spec = g.edited || (edited && !first), &c.Spec
	g.follow(c, edited && !first, now)
	// One that comes with a new Component, as from Git or a backup, was meant for another.
	if first && c.Status.ObservedGeneration < 0 {
		g.spend(now)
	}
}

// Leaves notes that a namespace is to lose its objects.
func (g *Guard) Leaves(namespace string) {
	if _, cleared := g.cleared[namespace]; !cleared {
		g.waiting[namespace] = struct{}{}
	}
}

// Stays notes that a namespace keeps its objects after all, or has them again.
func (g *Guard) Stays(namespace string) {
	delete(g.unapproved, namespace)
	g.Done(namespace, false, time.Time{})
}

// Done notes that a namespace's removal is over. Left says that it no longer counts in Served.
func (g *Guard) Done(namespace string, left bool, now time.Time) {
	if began, ok := g.unapproved[namespace]; ok {
		g.unapproved[namespace] = removal{began.began, left}
	}
	if _, cleared := g.cleared[namespace]; cleared && !g.usedAt.IsZero() && !now.IsZero() {
		g.usedAt = now
	}
	delete(g.waiting, namespace)
	delete(g.cleared, namespace)
}

func (g *Guard) tooMany() bool {
	losing, served := g.Counts()
	return len(g.waiting) > 0 && overLimit(g.spec, losing, served)
}

// Counts returns how many namespaces lose the objects, lately or soon, and of how many.
func (g *Guard) Counts() (losing, served int) {
	losing, served = len(g.waiting), g.Served
	for namespace, r := range g.unapproved {
		if _, again := g.waiting[namespace]; again {
			continue // it came back, and leaves once more
		}
		if losing++; r.left {
			served++
		}
	}
	return losing, served
}

// Admit reports whether a namespace's removal may begin. Once it has refused
// one it refuses all, until an approval, an edit or a whole undo. Neither time nor half an
// undo lifts a hold: labels come back one by one, and the last must not lose their objects.
func (g *Guard) Admit(namespace string, now time.Time) bool {
	g.Leaves(namespace)
	g.Review(now)
	if _, cleared := g.cleared[namespace]; cleared {
		return true
	}
	if !g.held {
		delete(g.unapproved, namespace)
		g.held = g.tooMany()
	}
	if g.held {
		return false
	}
	delete(g.waiting, namespace)
	g.cleared[namespace], g.unapproved[namespace] = struct{}{}, removal{began: now}
	return true
}

// Review clears all who wait if there is an approval, and ends a hold that has lost its cause.
func (g *Guard) Review(now time.Time) {
	if len(g.waiting) > 0 && g.UseApproval(now) {
		maps.Copy(g.cleared, g.waiting)
		clear(g.waiting)
		clear(g.unapproved)
	}
	g.held = g.held && len(g.waiting) > 0 && (!g.edited || g.tooMany())
	g.edited = false
	if !g.held {
		maps.DeleteFunc(g.unapproved, func(_ string, r removal) bool { return now.Sub(r.began) >= Window })
	}
}

// Recent sums up, for the status, the removals that count towards the limit. It is nil if there are none.
func (g *Guard) Recent() *v1alpha1.RecentRemovals {
	var recent v1alpha1.RecentRemovals
	for _, r := range g.unapproved {
		recent.Count++
		if began := r.began.Truncate(time.Second); began.After(recent.LastAt.Time) {
			recent.LastAt = metav1.NewTime(began)
		}
	}
	if recent.Count == 0 {
		return nil
	}
	return &recent
}

// OverLimit reports whether it takes an approval for one change to cost so many namespaces an object.
func (g *Guard) OverLimit(losing int) bool { return overLimit(g.spec, losing, g.Served) }

// Waits reports whether a namespace's removal has yet to begin, held or not.
func (g *Guard) Waits(namespace string) bool {
	_, waits := g.waiting[namespace]
	return waits
}

// Held returns how many namespaces wait for an approval.
func (g *Guard) Held() int {
	if !g.held {
		return 0
	}
	return len(g.waiting)
}

// SpendApproval ends an approval that has done its work. If it is only too early to say so, it returns when to ask again.
func (g *Guard) SpendApproval(now time.Time) (again time.Duration) {
	if g.spent || g.usedAt.IsZero() || len(g.cleared) > 0 {
		return 0
	}
	if again = max(spentAfter-now.Sub(g.usedAt), 0); again == 0 {
		g.spend(now)
	}
	return again
}
