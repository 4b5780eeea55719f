package removals

import (
	"maps"
	"time"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// spentAfter is how long a used approval outlasts its last removal, for a change that arrives bit by bit.
const spentAfter = 5 * time.Second

// Guard follows one Component's removals. It is not safe for concurrent use.
type Guard struct {
	// Served counts the namespaces that have a part now, leaving or not. The caller keeps it.
	Served int

	spec *v1alpha1.ComponentSpec
	held bool
	// A namespace that is to lose its objects waits, and then is cleared until it is done.
	waiting, cleared map[string]struct{}
	// unapproved holds the removals of the last Window that began without an approval.
	unapproved map[string]removal

	approval string
	// approvalUsed is when the approval last let a removal begin or end.
	approvalUsed time.Time
	spent        bool
}

type removal struct {
	began time.Time
	left  bool
}

// NewGuard returns a Guard. One that was holding before a restart goes on holding.
func NewGuard(held bool) *Guard {
	return &Guard{held: held, waiting: map[string]struct{}{}, cleared: map[string]struct{}{}, unapproved: map[string]removal{}}
}

// Configure takes in a new version of the Component. An approval that was used does not carry over to an edit.
func (g *Guard) Configure(c *v1alpha1.Component, edited bool) {
	g.spec = &c.Spec
	if approval := c.Annotations[v1alpha1.AnnotationApproveRemovals]; approval != g.approval {
		g.approval, g.approvalUsed, g.spent = approval, time.Time{}, false
	} else if edited && !g.approvalUsed.IsZero() {
		g.spent = true
	}
	if edited && g.held {
		g.held = g.tooMany()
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
	if _, cleared := g.cleared[namespace]; cleared && !g.approvalUsed.IsZero() && !now.IsZero() {
		g.approvalUsed = now
	}
	_, waited := g.waiting[namespace]
	delete(g.waiting, namespace)
	delete(g.cleared, namespace)
	if waited && g.held {
		g.held = g.tooMany()
	}
}

func (g *Guard) tooMany() bool {
	losing, served := g.Counts()
	return len(g.waiting) > 0 && TooMany(g.spec, losing, served)
}

// Counts returns how many namespaces lose the objects, lately or soon, and of how many.
func (g *Guard) Counts() (losing, served int) {
	served = g.Served
	for _, r := range g.unapproved {
		if r.left {
			served++
		}
	}
	return len(g.waiting) + len(g.unapproved), served
}

// Admit reports whether a namespace's removal may begin. Once it has refused
// one it refuses all, until an approval or an undo: time alone lifts no hold.
func (g *Guard) Admit(namespace string, now time.Time) bool {
	g.Leaves(namespace)
	g.Review(now)
	if _, cleared := g.cleared[namespace]; cleared {
		return true
	}
	if !g.held {
		maps.DeleteFunc(g.unapproved, func(name string, r removal) bool { return name == namespace || now.Sub(r.began) > Window })
		g.held = g.tooMany()
	}
	if g.held {
		return false
	}
	delete(g.waiting, namespace)
	g.cleared[namespace], g.unapproved[namespace] = struct{}{}, removal{began: now}
	return true
}

// Review clears all who wait if there is an approval, and ends a hold on no one.
func (g *Guard) Review(now time.Time) {
	if len(g.waiting) > 0 && !g.spent && Approved(g.approval, now) {
		maps.Copy(g.cleared, g.waiting)
		clear(g.waiting)
		clear(g.unapproved)
		g.approvalUsed = now
	}
	g.held = g.held && len(g.waiting) > 0
}

// Held returns how many namespaces wait for an approval.
func (g *Guard) Held() int {
	if !g.held {
		return 0
	}
	return len(g.waiting)
}

// Spent reports whether the approval has done its work, so that its annotation
// can go. If it is only too early to say so, it returns when to ask again.
func (g *Guard) Spent(now time.Time) (spent bool, again time.Duration) {
	if !g.spent && !g.approvalUsed.IsZero() && len(g.cleared) == 0 {
		again = max(spentAfter-now.Sub(g.approvalUsed), 0)
		g.spent = again == 0
	}
	return g.spent, again
}
