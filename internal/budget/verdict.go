package budget

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// shownHolders is how many namespaces a refusal names.
const shownHolders = 8

// AwaitsPods is why a deleted namespace still holds a share.
const AwaitsPods = "Its share of the budget is free once its pods are gone"

// Verdict says what a run may do about a namespace's quota.
type Verdict struct {
	// Deferred means nothing as yet. Due tells when to ask again.
	Deferred bool
	// Claim must be stored first.
	Claim Claim
	// Basis is the quota that it has gone by. It is nil if there is none of the rendered name.
	Basis *Quota
	// Group and Hard are what the quota is to say, if the ask is not admitted. Err then says why, or Waiting if it is about to be.
	// With an Err and no Hard, the quota is another Component's, and is not to be written.
	Group   string
	Hard    Amounts
	Err     error
	Waiting string
	// Lingers says why a namespace that has left still holds a share, unless its quota does.
	Lingers string
}

// Decide admits an ask, or refuses it. What it admits counts from now on. Without an ask it only brings the claim up to date.
func (l *Ledger) Decide(namespace string, ask *Ask, now time.Time) (v Verdict) {
	l.SetAsk(namespace, ask)
	a := l.accounts[namespace]
	if a == nil {
		return Verdict{Deferred: ask != nil}
	}
	if v.Claim.Shares = a.resting(now); a.standing == Member {
		v.Claim.Place = a.claim().Place
	} else if len(v.Claim.Shares) > 0 && (a.standing != Out || len(a.watched) == 0) {
		if v.Lingers = AwaitsPods; a.standing != Terminating && now.Before(a.doubtEnds()) {
			v.Lingers = "Its share of the budget is free once no earlier write of its quota can be on its way"
		}
	}
	if ask != nil {
		if v.Deferred = len(l.expected) > 0 && len(a.needs()) > 0; v.Deferred {
			l.deferred.Insert(namespace)
			return v
		}
		l.groups[ask.Group].answer(a, &v, now)
	}
	claim := v.Claim
	l.edit(namespace, func(a *account) { a.told = &claim })
	return v
}

func (g *group) answer(a *account, v *Verdict, now time.Time) {
	ask, names, has := a.ask, a.ask.Budget.Names(), a.has()
	if has != nil && a.isRendered(has) {
		v.Basis = has
	} else if a.arrives() {
		v.Basis = ask.Found
	}
	needs, wanted := a.needs(), ask.Hard.Only(names)
	var ahead []*account
	var room Amounts
	if len(needs) > 0 {
		ahead, room = g.serve(a)
		room = g.roomFor(a, room)
	}
	short := needs.above(room)
	if len(short) == 0 {
		v.Claim = Claim{Shares: v.Claim.Shares.With(Shares{g.name: wanted.larger(needs)})}
		return
	}
	if v.Claim.Place.Group != g.name {
		v.Claim.Place = Place{g.name, now.UTC()}
	}
	refuse := func(meanwhile string) {
		v.Err = &cause.Error{Reason: v1alpha1.ReasonOverBudget, Blame: cause.TenantInput, Err: errors.New(g.refusal(a, short, room, ahead) + " Until there is room " + meanwhile)}
	}
	if a.arrives() {
		refuse("its quota of " + ask.Found.Share.Only(short).String() + " stays with Component " + ask.From)
		return
	}
	v.Group, v.Hard = g.name, ask.Hard.With(Amounts{}.Only(names))
	if has != nil {
		v.Group, v.Hard = a.groupOf(has), has.Hard.With(has.Hard.Only(names))
	}
	switch {
	case v.Group == g.name:
		refuse("it has " + v.Hard.Only(names).String())
	case len(wanted.larger(a.usedIn(has).Only(names)).Only(short).above(room)) > 0:
		v.Hard = v.Hard.smaller(wanted) // it comes down where it is, or it might never fit where it is going
		refuse("it has " + v.Hard.Only(names).String() + ", in group " + v.Group)
	default:
		v.Hard, v.Waiting = v.Hard.smaller(wanted), "Waiting until Kubernetes has lowered its quota, which then moves to group "+g.name
	}
	v.Claim.Shares = v.Claim.Shares.With(Shares{v.Group: v.Hard.Only(names)})
}

// refusal says what was asked for, what is left and who holds the rest, of the resources that are short.
func (g *group) refusal(a *account, short []corev1.ResourceName, room Amounts, ahead []*account) string {
	wanted, none := a.ask.Hard.Only(short), Amounts{}.Only(short)
	text := "it asks for " + wanted.String()
	if used := a.usedIn(a.has()).Only(short); len(used.above(wanted)) > 0 {
		text += " and uses " + used.String()
	}
	text += fmt.Sprintf(", and group %s has %s left for it, of a budget of %s.", g.name, room.Only(short).larger(none), g.budget().Only(short))
	if holders := g.holders(a, short, ahead); len(holders) > 0 {
		text += " The rest is held by " + strings.Join(holders, ", ") + "."
	}
	return text
}

// holders names the largest first. Those ahead in the line are about to have what they ask.
func (g *group) holders(except *account, short []corev1.ResourceName, ahead []*account) (texts []string) {
	held := map[string]Amounts{}
	for name, a := range g.members {
		amounts := a.held[g.name]
		if slices.Contains(ahead, a) {
			amounts = amounts.larger(a.needs())
		}
		if amounts = amounts.Only(short); a != except && !amounts.IsZero() {
			held[name] = amounts
		}
	}
	names := slices.SortedFunc(maps.Keys(held), func(a, b string) int {
		return cmp.Or(compare(held[b][short[0]], held[a][short[0]]), cmp.Compare(a, b))
	})
	for _, name := range names[:min(len(names), shownHolders)] {
		texts = append(texts, name+" ("+held[name].String()+g.whyHeld(g.members[name])+")")
	}
	if more := len(names) - shownHolders; more > 0 {
		texts = append(texts, fmt.Sprintf("and %d more", more))
	}
	return texts
}

func (g *group) whyHeld(a *account) string {
	switch {
	case a.standing == Terminating || a.standing == Emptied:
		return ", being deleted"
	case a.standing == Out || (a.ask != nil && a.ask.Group != g.name):
		return ", leaving"
	case a.ask != nil && len(a.usedIn(a.has()).Only(a.ask.Budget.Names()).above(a.ask.Hard)) > 0:
		return ", still in use"
	default:
		return ""
	}
}

// Foresee returns the Verdict that each namespace which asks has in the end, if no pod comes or goes. The Ledger is then in that state.
func (l *Ledger) Foresee(now time.Time) map[string]Verdict {
	verdicts, names := map[string]Verdict{}, slices.Sorted(maps.Keys(l.accounts))
	for round, moved := 0, true; moved; round++ {
		moved = round == 0
		for _, name := range names {
			a := l.accounts[name]
			switch {
			case a == nil:
			case a.standing == Out && len(a.watched) > 0:
				l.carryOut(a, a.watched[0].Name, a.groupOf(a.watched[0]), a.watched[0].Zeros())
			case a.ask != nil && (round > 0 || len(a.needs()) == 0): // what is lowered goes first
				before, v := a.held, l.Decide(name, a.ask, now)
				if verdicts[name] = v; v.Hard != nil {
					l.carryOut(a, a.ask.Name, v.Group, v.Hard)
				} else if v.Err == nil {
					l.carryOut(a, a.ask.Name, a.ask.Group, a.ask.Hard)
				}
				moved = moved || !a.held.equal(before)
			}
		}
	}
	return verdicts
}

func (l *Ledger) carryOut(a *account, name, group string, hard Amounts) {
	l.edit(a.name, func(a *account) {
		q := &Quota{Name: name, Group: group, Resources: hard.Names(), Hard: hard, Used: a.used}
		if a.ask != nil && a.ask.Found != nil {
			q.Used = a.ask.Found.Used
		}
		q.Share = hard.larger(q.Used)
		a.watched, a.stored, a.told = []*Quota{q}, Claim{Shares{group: {}}, a.claim().Place}, nil
		a.inherited, a.unanswered = time.Time{}, time.Time{}
	})
}
