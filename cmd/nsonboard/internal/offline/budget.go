package offline

import (
	"cmp"
	"time"

	"github.com/nsonboard/nsonboard/internal/budget"
)

// foresee gives each quota among the objects what its budget lets it have. Had returns the quota that is there before, or nil.
func foresee(objects []Object, had func(Object) *budget.Quota, refused func(Object, error)) {
	ledgers, verdicts := map[string]*budget.Ledger{}, map[string]map[string]budget.Verdict{}
	for _, o := range objects {
		if o.Ask != nil {
			o.Ask.Found, o.Ask.Vouched = had(o), true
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
}

// quota returns the one that an estate, which may be nil, has in the place of a rendered one.
func (e *estate) quota(o Object) *budget.Quota {
	if e == nil || len(e.owned[o.Ref]) == 0 {
		return nil
	}
	return budget.Read(e.owned[o.Ref][0].Content)
}
