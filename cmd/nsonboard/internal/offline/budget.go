package offline

import (
	"cmp"
	"time"

	"github.com/nsonboard/nsonboard/internal/budget"
)

// foresee gives each quota among the objects what its budget lets it have, and returns the Ledgers by Component.
// Find, unless it is nil, adds to an ask the quota that is there before.
func foresee(objects []Object, find func(Object) error, refused func(Object, error)) map[string]*budget.Ledger {
	ledgers, verdicts := map[string]*budget.Ledger{}, map[string]map[string]budget.Verdict{}
	for _, o := range objects {
		if o.Ask != nil && find != nil {
			if err := find(o); err != nil {
				refused(o, err)
			}
		}
		if o.Ask != nil {
			ledgers[o.Component] = cmp.Or(ledgers[o.Component], budget.New())
			ledgers[o.Component].SetStanding(o.Namespace, "", budget.Member, true)
			ledgers[o.Component].SetAsk(o.Namespace, o.Ask)
		}
	}
	for component, ledger := range ledgers {
		verdicts[component] = ledger.Foresee(time.Time{})
	}
	for _, o := range objects {
		if v := verdicts[o.Component][o.Namespace]; o.Ask != nil && v.Err != nil {
			given, err := o.Given(v)
			o.Content.Object = given.Content.Object
			refused(o, cmp.Or(err, v.Err))
		}
	}
	return ledgers
}

// findQuota is for an object of this estate, which follows another.
func (e *estate) findQuota(o Object, before *estate) (err error) {
	if before == nil || len(before.owned[o.Ref]) == 0 {
		return nil
	}
	had := before.owned[o.Ref][0]
	giver := e.components[had.Component]
	o.Ask.From = had.Component
	o.Ask.Arrives = giver != nil && giver.Revision.Budgeted && e.parts[had.key()] == nil
	o.Ask.Found, err = budget.Read(had.Content)
	return err
}

// Excesses tells of each group of a Component's that would hold more than its budget.
func (c Comparison) Excesses(component string) []string {
	return cmp.Or(c.head.ledgers[component], budget.New()).Excesses()
}
