package decide

import (
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Ledger stands in for a cluster that starts empty, for a command that can't see one part's objects from the next.
type Ledger map[render.Ref]*ownership.Object

// Add decides about an object as if all before it were made. Its error is the Conflict that one of two parts would have.
func (l Ledger) Add(part Part, ref render.Ref, desired Desired) error {
	c := Case{Part: part, Ref: ref, Desired: &desired, Stored: l[ref]}
	if c.Stored != nil {
		c.Sharer, c.Holder = c.Stored.For, &Holder{Now: c.Stored.Hash, Latest: c.Stored.Hash}
	}
	d := Object(c)
	if d.Action == Create || d.Action == HandOver {
		l[ref] = &ownership.Object{Marks: d.Marks}
	}
	return d.Err
}
