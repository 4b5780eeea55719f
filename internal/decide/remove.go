package decide

import (
	"k8s.io/utils/ptr"

	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// IsGrant reports whether an object gives access: a role, a binding or a Secret's copy.
func IsGrant(ref render.Ref, marks ownership.Marks) bool {
	return render.IsRBAC(ref.Kind) || (marks.Copy && ref.Kind.Kind == "Secret")
}

// AwaitsHeir is why something stays that another Component is to have.
func AwaitsHeir(component string) string {
	return "stays until Component " + component + " has taken it over"
}

// AwaitsSuccess is why something stays in a part that fails.
const AwaitsSuccess = "stays until the rest has worked"

// unrendered is for an object that the part no longer renders. When that may happen, and whether it takes an approval, is for the core to say.
func (c Case) unrendered() Decision {
	stored := c.Stored
	if stored == nil || stored.Component != c.Component || stored.Released {
		return Decision{Action: Leave}
	}
	marks, grant := stored.Marks, IsGrant(c.Ref, stored.Marks)
	marks.Owner = ""
	kept := stored.Keep || c.Needed || !ptr.Deref(c.Prune, !stored.KeepOnExit || !c.Exiting)
	// To keep the quota would be to take its share along, or to leave the namespace at zeros for good.
	budgeted := c.LeavesBudget && stored.Quota != nil
	kept = kept && !budgeted && stored.Hash != ownership.HashDrained
	switch {
	case stored.For != c.Namespace && (!stored.Shared || c.heldByAnother()):
		return Decision{Action: Leave}
	case stored.Shared && c.Sharer != "":
		marks.For = c.Sharer
		return Decision{Action: HandOver, Marks: marks}
	case stored.Terminating && !kept:
		return Decision{Action: Wait, Why: "is being deleted, and a finalizer holds it", Revoke: render.IsRBAC(c.Ref.Kind)}
	case c.Heir == c.Component:
		return wait("stays for the latest revision, which renders it")
	case c.Heir != "":
		return wait("%s", AwaitsHeir(c.Heir))
	case c.AwaitsQuota && !kept:
		return wait("stays until the namespace's next quota is in force")
	case c.Restoring && !grant:
		return wait("%s", AwaitsRestore)
	case c.Failing && (!grant || c.Unreplaced):
		return wait(AwaitsSuccess)
	case kept:
		marks.Released, marks.Protected = true, false
		return Decision{Action: Release, Marks: marks}
	case budgeted && len(stored.Quota.InUse()) > 0 && stored.Hash == ownership.HashDrained && stored.Quota.Hard.Only(stored.Quota.Resources).IsZero():
		return wait("stays at zeros, and counts in group %s, while the namespace uses any of %s", stored.Quota.Group, stored.Quota.InUse())
	case budgeted && len(stored.Quota.InUse()) > 0:
		marks = stored.Marks
		marks.Hash = ownership.HashDrained
		return Decision{Action: Delete, Drain: true, Marks: marks}
	default:
		return Decision{Action: Delete}
	}
}
