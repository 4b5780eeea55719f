package importer

import (
	"reflect"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/cmd/nsonboard/internal/importer/expr"
)

// claim is a resource with its rule.
type claim struct {
	*rule
	res *resource
}

// resolveOverlaps gives each object to one resource of a policy. In Kyverno the first makes it, and a later one leaves
// it alone unless it overwrites. A part would fail on the duplicate.
func resolveOverlaps(rules []*rule) {
	var claims []claim
	var wins []expr.Value
	for _, r := range rules {
		for i := range r.resources {
			claims, wins = append(claims, claim{r, &r.resources[i]}), append(wins, r.makes(r.resources[i]))
		}
	}
	for later, c := range claims {
		if c.res.list != nil && !strings.Contains(c.res.title(), "item") {
			c.differs("where several entries give " + c.res.title() + ", Kyverno takes one. Here the part fails")
		}
		for earlier, other := range claims[:later] {
			if c.res.overwrites {
				other.yield(c, wins[later])
			} else {
				c.yield(other, wins[earlier])
			}
		}
	}
	for _, r := range rules {
		r.resources = slices.DeleteFunc(r.resources, func(res resource) bool { return res.condition.Is(false) })
	}
}

// yield leaves an object out where the winner makes it.
func (c claim) yield(winner claim, wins expr.Value) {
	if c.res.kind != winner.res.kind {
		return
	}
	sure := c.condition.Lenient().Terms()
	lost := expr.All(expr.SameText(c.res.name, winner.res.name), expr.SameText(c.res.namespace, winner.res.namespace), wins)
	switch lost = expr.All(expr.Without(lost.Terms(), sure)...); {
	case lost.Is(false):
	case c.res.isMany(), winner.res.isMany(), readsLookups(lost) && !reflect.DeepEqual(c.lookups, winner.lookups):
		c.differs("where " + c.res.title() + " and " + winner.res.title() + " are the same object, Kyverno takes the latter. Here a part may fail")
	case lost.Is(true):
		winner.differs("its " + c.res.title() + " always takes the place of another of that name in the policy, which is left out")
		fallthrough
	default:
		c.res.condition = expr.AndThen(expr.Not(lost), c.res.condition)
	}
}
