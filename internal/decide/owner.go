package decide

import (
	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Unrenderable stands for the hash of a part that is paused, or whose rendering fails.
const Unrenderable = "unrenderable"

// Holder is how the part that has an object stands to it.
type Holder struct {
	// Now is the hash that it renders on the revision that it is to have, and Latest on its Component's latest. Either is empty for none.
	Now, Latest string
	// OtherAccount says that its Component has another serviceAccountRef than ours, and Orphan that it has that removal policy.
	OtherAccount, Orphan bool
}

// Ours reports whether a stored object is the Component's, even if someone has tampered with its marks.
func Ours(component string, stored *ownership.Object) bool {
	return stored.Component == component || stored.Tampered
}

// claim decides whether we may write the stored object, and with which marks.
func (c Case) claim() Decision {
	stored, adopt := c.Stored, c.Desired.Spec.Adopt
	switch {
	case stored.Terminating:
		d := blaming(cause.Tenant, "it is being deleted, and a finalizer holds it")
		d.Revoke = stored.Component == c.Component && stored.Hash != c.Desired.Hash && render.IsRBAC(c.Ref.Kind)
		return d
	case stored.Component == c.Component:
		return c.keep()
	case Ours(c.Component, stored), stored.Component == "" && c.WasOurs:
		// Whether it was adopted went with its marks, so err towards keeping it.
		return Decision{Action: Update, Marks: c.marks(adopt, false, c.Namespace), Repair: true}
	case stored.Watched():
		return c.takeOver()
	case !adopt && stored.Component != "":
		return conflict("Component %s has released it; delete it, or set adopt: true to take it over", stored.Component)
	case !adopt:
		return conflict("it already exists and is someone else's; delete it, or set adopt: true to take it over")
	default:
		return Decision{Action: Adopt, Marks: c.marks(true, false, c.Namespace)}
	}
}

// heldByAnother reports whether the marks name another namespace, and that one would really see to the object.
func (c Case) heldByAnother() bool {
	holder := c.Stored.For
	return holder != "" && holder != c.Namespace && (holder == c.Sharer || holder == c.Ref.Namespace)
}

// keep is for an object that has the Component's marks. It joins one that another namespace answers for,
// or takes it over if that one has let go.
func (c Case) keep() Decision {
	stored := c.Stored
	d := Decision{Action: Update, Marks: c.marks(stored.Adopted, stored.Shared, c.Namespace), Repair: stored.Tampered || c.WasOurs}
	if stored.Released {
		if d.Repair = d.Repair || c.Lost; !d.Repair {
			d.Action = Adopt
		}
		return d
	}
	if !c.heldByAnother() {
		return d
	}
	theirs := stored.Hash
	if c.Holder != nil && stored.Hash != c.Desired.Hash {
		theirs = c.Holder.Now
	}
	switch theirs {
	case "":
	case c.Desired.Hash:
		d.Marks = c.marks(stored.Adopted, true, stored.For)
	case Unrenderable:
		if !c.Agreed || !stored.Shared { // or else it takes over, so that one namespace does not hold up all the others
			return blaming(cause.Rival, "namespace %s has it with other content, and is paused or can't be rendered, so it stays as it is", stored.For)
		}
	default:
		return conflict("namespace %s renders it differently, and had it first", stored.For)
	}
	return d
}

// takeOver is for an object that another Component looks after. It changes hands only once that one has let go,
// or to gain a safeguard or the content that both want, so two that render it never fight.
func (c Case) takeOver() Decision {
	stored, holder, hash := c.Stored, c.Holder, c.Desired.Hash
	take := Decision{Action: HandOver, Marks: c.marks(stored.Adopted, stored.Shared, c.Namespace)}
	theirs, ours := safeguardsOf(stored.Marks, holder.Orphan), safeguardsOf(take.Marks, c.Orphan)
	entitled := c.Desired.Spec.Adopt || (!holder.OtherAccount && ours.cover(theirs))
	switch {
	case holder.Now == "" && entitled:
		return take
	case holder.Now == "" && holder.OtherAccount:
		return conflict("it belongs to Component %s, which has another serviceAccountRef; set adopt: true to take it over", stored.Component)
	case holder.Now == "":
		return conflict("it belongs to Component %s, which protects or keeps it as this one would not; set adopt: true to take it over", stored.Component)
	case stored.Hash == hash && theirs.cover(ours):
		return Decision{Action: Leave}
	case (stored.Hash == hash || holder.Now == hash) && ours.cover(theirs) && entitled:
		return take
	case holder.Latest == "", stored.Hash != hash && holder.Latest == hash:
		return wait("is Component %s's, whose latest edit has yet to reach it", stored.Component)
	default:
		return blaming(cause.Rival, "it belongs to Component %s, which renders it differently; it changes hands once that one no longer renders it", stored.Component)
	}
}

// safeguards are what keeps an object from harm.
type safeguards struct{ protected, kept, keptOnExit bool }

func safeguardsOf(m ownership.Marks, orphan bool) safeguards {
	return safeguards{m.Protected, m.Keep, m.Keep || m.KeepOnExit || orphan}
}

func (s safeguards) cover(other safeguards) bool {
	return (s.protected || !other.protected) && (s.kept || !other.kept) && (s.keptOnExit || !other.keptOnExit)
}
