package budget

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// Ask is what a Component renders for one namespace.
type Ask struct {
	Group  string
	Budget Amounts
	// Name and Hard are the quota's. Hard has each resource of the Budget, or is nil if the quota is only to be counted.
	Name string
	Hard Amounts
	// Found is the quota of that name, if there is one that the Ledger is not told of, such as one to adopt.
	Found *Quota
	// From is another Component that has that quota in its budget. Then the group that the quota records is believed.
	From string
	// Arrives means that the namespace has left that Component, which counts the quota until it is admitted here. Otherwise it is a rename.
	Arrives bool
}

// Same reports whether two, which may be nil, ask the same of the same budget.
func (a *Ask) Same(other *Ask) bool {
	if a == nil || other == nil {
		return a == other
	}
	return a.Group == other.Group && a.Budget.equal(other.Budget) && a.Hard.equal(other.Hard)
}

// Raises reports whether it takes more of its group's budget than a quota, which may be nil, is given.
func (a *Ask) Raises(q *Quota) bool {
	return a.Hard != nil && (q == nil || q.Group != a.Group || len(a.Hard.Only(a.Budget.Names()).above(q.Hard)) > 0)
}

// Shares holds what a namespace has of each group's budget. It has several only while it moves.
type Shares map[string]Amounts

// With returns the larger of the two in each group.
func (s Shares) With(other Shares) Shares {
	if len(other) == 0 {
		return s
	}
	merged := Shares{}
	maps.Copy(merged, s)
	for group, amounts := range other {
		if merged[group] = amounts; s[group] != nil {
			merged[group] = s[group].larger(amounts)
		}
	}
	return merged
}

func (s Shares) equal(other Shares) bool { return maps.EqualFunc(s, other, Amounts.equal) }

// Claim is what a namespace's record says. It is stored before a quota is raised, and it outlasts the quota.
type Claim struct {
	Shares Shares `json:"shares,omitempty"`
	Place  Place  `json:"waiting,omitzero"`
}

// Place is that of a namespace in the line for a group's budget.
type Place struct {
	Group string    `json:"group"`
	Since time.Time `json:"since"`
}

// IsZero reports whether there is nothing to store.
func (c Claim) IsZero() bool { return len(c.Shares) == 0 && c.Place.Group == "" }

// With returns one that covers both.
func (c Claim) With(other Claim) Claim {
	return Claim{c.Shares.With(other.Shares), cmp.Or(c.Place, other.Place)}
}

// Equal reports whether storing one in the place of the other would change nothing.
func (c Claim) Equal(other Claim) bool {
	return c.Shares.equal(other.Shares) && c.Place.Group == other.Place.Group && c.Place.Since.Equal(other.Place.Since)
}

// Standing is how a namespace stands to the budget.
type Standing uint8

const (
	// Member is for one that is to have a quota, or of which nothing is known.
	Member Standing = iota
	// Out is for one that is to have none, and is not being deleted.
	Out
	// Terminating is for one that is being deleted, and may have pods. Its quota may have gone before them.
	Terminating
	// Emptied is for one that is gone, or is being deleted and has no pod or volume claim left.
	Emptied
)

// StandingOfDeleted goes by what the namespace controller says is left. It takes nil for a namespace that is gone.
func StandingOfDeleted(ns *corev1.Namespace) Standing {
	if ns == nil {
		return Emptied
	}
	standing := Terminating
	for _, c := range ns.Status.Conditions {
		switch {
		case c.Type == corev1.NamespaceDeletionContentFailure && c.Status != corev1.ConditionFalse: // what is left is not known
			return Terminating
		case c.Type != corev1.NamespaceContentRemaining || c.Status != corev1.ConditionTrue: // Kubernetes 1.34 also says False while it waits for pods
		case !strings.Contains(c.Message, "pods") && !strings.Contains(c.Message, "persistentvolumeclaims"):
			standing = Emptied
		}
	}
	return standing
}

// account is all that is known of one name.
type account struct {
	name, uid string
	standing  Standing
	ask       *Ask
	// watched has a second quota only after a rename.
	watched []*Quota
	// used is what was last counted, and stands in until Kubernetes has counted for a new quota.
	used Amounts
	// stored is the record's claim. Told is that of the run under way, which may have yet to store it.
	stored Claim
	told   *Claim
	// Until these times a write may land that we did not see end: an earlier leader's, or one of our own.
	inherited, unanswered time.Time
	// held is what its groups count it as.
	held Shares
}

func (a *account) claim() Claim { return *cmp.Or(a.told, &a.stored) }

func (a *account) claimed() Shares { return a.stored.Shares.With(a.claim().Shares) }

func (a *account) quotas() []*Quota {
	if a.ask == nil || a.ask.Found == nil || a.ask.Arrives || slices.ContainsFunc(a.watched, a.isRendered) {
		return a.watched
	}
	return append(slices.Clone(a.watched), a.ask.Found)
}

func (a *account) isRendered(q *Quota) bool { return q.Name == a.ask.Name }

// groupOf believes a quota only where a claim bears it out, so that a forged one costs no other team.
func (a *account) groupOf(q *Quota) string {
	switch {
	case a.claimed()[q.Group] != nil, a.ask != nil && a.ask.From != "" && q.Group != "":
		return q.Group
	case a.ask != nil:
		return a.ask.Group
	default:
		return ""
	}
}

func (a *account) resourcesOf(q *Quota) []corev1.ResourceName {
	if a.ask == nil {
		return q.Resources
	}
	return a.ask.Budget.Names()
}

func (a *account) usedIn(q *Quota) Amounts {
	if q == nil || len(q.Used) == 0 {
		return a.used
	}
	return q.Used
}

// live returns the shares by the quotas alone.
func (a *account) live() (shares Shares) {
	for _, q := range a.quotas() {
		if group, names := a.groupOf(q), a.resourcesOf(q); group != "" {
			shares = shares.With(Shares{group: q.Share.Only(names).larger(a.usedIn(q).Only(names))})
		}
	}
	return shares
}

func (a *account) doubtEnds() time.Time {
	return slices.MaxFunc([]time.Time{a.inherited, a.unanswered}, time.Time.Compare)
}

// resting returns the least that the claim may say. It follows the quota, unless that tells nothing of the pods, or a write may yet change it.
func (a *account) resting(now time.Time) Shares {
	shares, mayHavePods := a.live(), a.standing == Member || a.standing == Terminating
	if now.Before(a.doubtEnds()) || (mayHavePods && len(a.quotas()) == 0) {
		shares = shares.With(a.claimed())
	}
	if a.standing != Member {
		shares = maps.Clone(shares)
		maps.DeleteFunc(shares, func(_ string, amounts Amounts) bool { return amounts.IsZero() })
	}
	return shares
}

// has returns the quota that the namespace has, or nil.
func (a *account) has() *Quota {
	quotas := a.quotas()
	if len(quotas) == 0 {
		return nil
	}
	return quotas[max(slices.IndexFunc(quotas, a.isRendered), 0)]
}

// needs returns the share that the ask comes to, in each resource that it raises in its group.
func (a *account) needs() Amounts {
	if a.ask.Hard == nil {
		return nil
	}
	names, q := a.ask.Budget.Names(), a.has()
	wanted := a.ask.Hard.Only(names)
	share := wanted.larger(a.usedIn(q).Only(names))
	if q == nil && !a.arrives() {
		return share.Only(wanted.above(nil))
	}
	if share = share.larger(cmp.Or(q, a.ask.Found).Share.Only(names)); q == nil || a.groupOf(q) != a.ask.Group {
		return share.Only(share.above(nil))
	}
	return share.Only(wanted.above(q.Hard.Only(names)))
}

func (a *account) arrives() bool { return a.ask.Arrives && a.ask.Found != nil && a.has() == nil }

func (a *account) waits() bool { return a.ask != nil && a.claim().Place.Group == a.ask.Group }

func inLine(a, b *account) int {
	return cmp.Or(a.claim().Place.Since.Compare(b.claim().Place.Since), cmp.Compare(a.name, b.name))
}

// groups returns those that it holds some of, or asks.
func (a *account) groups() []string {
	names := slices.Collect(maps.Keys(a.held))
	if a.ask != nil && a.held[a.ask.Group] == nil {
		names = append(names, a.ask.Group)
	}
	return names
}
