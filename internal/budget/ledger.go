// Package budget decides which quotas may be written, so that no group's shares are raised past its budget.
//
// It has no lock, clock or client. A namespace counts as the larger of its quota and its claim, and three rules keep the sum true:
//
//   - A claim is stored before the quota is raised, so a new leader counts a write that has yet to land.
//   - A claim falls only to what the quota shows, and only once no write can be on its way.
//   - A quota is written only onto the values that its Verdict went by.
package budget

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// LateWrite is how long after it was sent a write may land. The API server gives one up after 34 s.
const LateWrite = 35 * time.Second

// Ledger holds the groups of one Component.
type Ledger struct {
	accounts map[string]*account
	groups   map[string]*group
	// While some are expected no quota is raised, and those that would be are deferred.
	expected, deferred sets.Set[string]
	// Due looks at the accounts that are touched, and at the groups that have changed. The doubted are touched once their doubt ends.
	touched, changed, doubted sets.Set[string]
}

// New returns an empty Ledger.
func New() *Ledger {
	set := sets.New[string]
	return &Ledger{map[string]*account{}, map[string]*group{}, set(), set(), set(), set(), set()}
}

// Has reports whether anything is known of a namespace.
func (l *Ledger) Has(namespace string) bool { return l.accounts[namespace] != nil }

// edit changes an account, and keeps its groups' sums.
func (l *Ledger) edit(namespace string, change func(*account)) {
	a := l.accounts[namespace]
	if a == nil {
		a = &account{name: namespace}
	}
	before, left := *a, a.groups()
	for _, name := range left {
		l.groups[name].remove(a)
	}
	change(a)
	a.held, l.accounts[namespace] = a.claimed().With(a.live()), a
	for _, name := range a.groups() {
		if l.groups[name] == nil {
			l.groups[name] = &group{name: name, members: map[string]*account{}}
		}
		l.groups[name].add(a)
	}
	for _, name := range left {
		if len(l.groups[name].members) == 0 {
			delete(l.groups, name)
		}
	}
	if !a.held.equal(before.held) || !a.ask.Same(before.ask) || a.waits() != before.waits() {
		l.changed.Insert(left...).Insert(a.groups()...)
	}
	if a.standing != Member && len(a.groups())+len(a.watched) == 0 && a.stored.IsZero() && a.told == nil {
		delete(l.accounts, namespace)
	}
}

// SetStanding tells of the namespace that has the name now, if any. One that does not ask has no say in a budget, and waits in no line.
func (l *Ledger) SetStanding(namespace, uid string, standing Standing, asks bool) {
	if !asks {
		l.expected.Delete(namespace)
	}
	if a := l.accounts[namespace]; a != nil && a.uid == uid && a.standing == standing && (asks || a.ask == nil) {
		return
	}
	l.touched.Insert(namespace)
	l.edit(namespace, func(a *account) {
		if a.uid != uid && a.uid != "" {
			a.used, a.ask = nil, nil
		}
		if a.uid, a.standing = uid, standing; !asks {
			a.ask = nil
		}
	})
}

// Expect keeps any quota from being raised until a namespace's ask is known. It may have the smallest budget, or a quota to adopt.
func (l *Ledger) Expect(namespace string) { l.expected.Insert(namespace) }

// Expects reports whether it has yet to be.
func (l *Ledger) Expects(namespace string) bool { return l.expected.Has(namespace) }

// SetAsk takes nil for a namespace that cannot be rendered. It reports whether the ask is a new one.
func (l *Ledger) SetAsk(namespace string, ask *Ask) (changed bool) {
	l.expected.Delete(namespace)
	if l.Has(namespace) {
		l.edit(namespace, func(a *account) { changed, a.ask = !ask.Same(a.ask), ask })
	}
	return changed
}

// SetQuota tells that one of the Component's quotas has changed or, with nil, is gone.
func (l *Ledger) SetQuota(namespace, name string, q *Quota) {
	l.touched.Insert(namespace)
	l.edit(namespace, func(a *account) {
		others := slices.DeleteFunc(slices.Clone(a.watched), func(other *Quota) bool { return other.Name == name })
		if len(others) < len(a.watched) { // an earlier leader's write was meant for a version that is no more
			a.inherited = time.Time{}
		}
		if a.ask != nil && a.ask.Found != nil {
			a.ask = new(*a.ask)
			a.ask.Found = nil
		}
		if a.watched = others; q != nil {
			a.watched, a.used = append(a.watched, q), a.usedIn(q)
		}
	})
}

// ForgetQuotas is for a new watch, which will tell of those that are left. The claims stand in until then.
func (l *Ledger) ForgetQuotas() {
	for name := range l.accounts {
		l.edit(name, func(a *account) { a.watched = nil })
	}
}

// SetClaim tells what a namespace's records say. One that is not our own may be an earlier leader's, with a write behind it.
func (l *Ledger) SetClaim(namespace string, claim Claim, own bool, now time.Time) {
	if claim.IsZero() && !l.Has(namespace) {
		return
	}
	l.edit(namespace, func(a *account) {
		if !own && !claim.Equal(a.stored) {
			a.inherited = now.Add(LateWrite)
			l.touched.Insert(namespace)
		}
		a.stored = claim
	})
}

// RunEnded follows Decide. A claim that the run has not stored led to no write. Unanswered means that the write of the quota has failed, and may land all the same.
func (l *Ledger) RunEnded(namespace string, unanswered bool, now time.Time) {
	if l.expected.Delete(namespace); !l.Has(namespace) {
		return
	}
	l.edit(namespace, func(a *account) {
		if a.told = nil; unanswered {
			a.unanswered = now.Add(LateWrite)
			l.doubted.Insert(namespace)
		}
	})
}

// Due returns the namespaces whose Verdict may have changed since the last call, the longest waiting first.
func (l *Ledger) Due(now time.Time) (namespaces []string) {
	if len(l.expected) == 0 && len(l.changed)+len(l.deferred) > 0 {
		for _, name := range sets.List(l.changed) {
			if g := l.groups[name]; g != nil && len(g.line) > 0 {
				fitting, _ := g.serve(nil)
				for _, a := range fitting {
					namespaces = append(namespaces, a.name)
				}
			}
		}
		namespaces, l.changed, l.deferred = append(namespaces, sets.List(l.deferred)...), sets.New[string](), sets.New[string]()
	}
	if len(l.touched) == 0 {
		return namespaces
	}
	for _, name := range sets.List(l.touched) {
		a := l.accounts[name]
		if a != nil && !a.resting(now).equal(a.claim().Shares) {
			namespaces = append(namespaces, name)
		}
		if a != nil && now.Before(a.doubtEnds()) {
			l.doubted.Insert(name)
		}
	}
	l.touched = sets.New[string]()
	return namespaces
}

// HasDoubts reports whether EndDoubts has yet to be called for a write that may be on its way.
func (l *Ledger) HasDoubts() bool { return len(l.doubted) > 0 }

// EndDoubts has Due look again at the claims that were kept for such a write.
func (l *Ledger) EndDoubts() { l.touched, l.doubted = l.touched.Union(l.doubted), sets.New[string]() }
