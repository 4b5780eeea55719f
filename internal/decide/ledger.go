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
		c.Sharer = c.Stored.For
	}
	d := Object(c)
	switch {
	case d.Action == Create:
		l[ref] = &ownership.Object{Marks: d.Marks}
	case d.Action == Adopt && c.Stored.Watched():
		return conflict("it belongs to Component %s, which would fail once it is adopted", c.Stored.Component).Err
	}
	return d.Err
}
