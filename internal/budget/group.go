package budget

import (
	"fmt"
	"maps"
	"slices"
)

// group keeps sums, so that a question costs the same however many namespaces it has.
type group struct {
	name string
	// members are those that hold some of it, or ask it.
	members map[string]*account
	held    Amounts
	// budgets holds each that a member renders.
	budgets []*rendered
	// line has the longest waiting first.
	line []*account
}

type rendered struct {
	budget  Amounts
	members int
}

func (g *group) add(a *account) {
	g.members[a.name], g.held = a, g.held.plus(a.held[g.name])
	if a.ask == nil || a.ask.Group != g.name {
		return
	}
	if at := g.find(a.ask.Budget); at >= 0 {
		g.budgets[at].members++
	} else {
		g.budgets = append(g.budgets, &rendered{a.ask.Budget, 1})
	}
	if a.waits() {
		at, _ := slices.BinarySearchFunc(g.line, a, inLine)
		g.line = slices.Insert(g.line, at, a)
	}
}

func (g *group) remove(a *account) {
	delete(g.members, a.name)
	if g.held = g.held.minus(a.held[g.name]); a.ask == nil || a.ask.Group != g.name {
		return
	}
	at := g.find(a.ask.Budget)
	if g.budgets[at].members--; g.budgets[at].members == 0 {
		g.budgets = slices.Delete(g.budgets, at, at+1)
	}
	g.line = slices.DeleteFunc(g.line, func(other *account) bool { return other == a })
}

func (g *group) find(budget Amounts) int {
	return slices.IndexFunc(g.budgets, func(r *rendered) bool { return r.budget.equal(budget) })
}

// budget is the smallest that any member renders.
func (g *group) budget() (smallest Amounts) {
	for _, r := range g.budgets {
		smallest = smallest.smaller(r.budget)
	}
	return smallest
}

// serve goes down the line as far as an account, which may be nil. It returns those that fit, and what is free after them.
func (g *group) serve(upTo *account) (fitting []*account, free Amounts) {
	free = g.budget().minus(g.held)
	for _, a := range g.line {
		if a == upTo {
			break
		}
		if needs := a.needs(); len(needs.above(g.roomFor(a, free))) == 0 {
			fitting, free = append(fitting, a), free.minus(needs.larger(a.held[g.name]).minus(a.held[g.name]))
		}
	}
	return fitting, free
}

// roomFor returns the largest share that an account could have.
func (g *group) roomFor(a *account, free Amounts) Amounts { return free.plus(a.held[g.name]) }

// Summary is how a group stands.
type Summary struct {
	Group string
	// Budget is empty if no namespace renders one.
	Budget, HandedOut, Used Amounts
	// Namespaces are those that hold some of it or ask it, and Waiting those whose ask it has refused.
	Namespaces, Waiting []string
}

// Excess returns by how much more is handed out than the budget has, of each resource where it is so.
func (s Summary) Excess() Amounts {
	handedOut := s.HandedOut.Only(s.Budget.Names())
	return handedOut.minus(s.Budget).Only(handedOut.above(s.Budget))
}

// Groups sums up each group, in order of name.
func (l *Ledger) Groups() (all []Summary) {
	for _, name := range slices.Sorted(maps.Keys(l.groups)) {
		g := l.groups[name]
		s := Summary{Group: name, Budget: g.budget(), HandedOut: g.held, Namespaces: slices.Sorted(maps.Keys(g.members))}
		for _, a := range g.members {
			var used Amounts
			for _, q := range a.quotas() {
				if a.groupOf(q) == name {
					used = used.larger(q.Used.Only(g.held.Names()))
				}
			}
			s.Used = s.Used.plus(used)
		}
		for _, a := range g.line {
			s.Waiting = append(s.Waiting, a.name)
		}
		all = append(all, s)
	}
	return all
}

// Excesses tells of each group that has more handed out than its budget.
func (l *Ledger) Excesses() (texts []string) {
	for _, s := range l.Groups() {
		if excess := s.Excess(); len(excess) > 0 {
			texts = append(texts, fmt.Sprintf("Group %s would hold %s more than its budget. No quota is lowered for that, and raises are refused", s.Group, excess))
		}
	}
	return texts
}
