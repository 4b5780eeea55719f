package preview

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/internal/render"
)

// Budgets sums up the groups of a Component that has a budget, by lists alone.
func Budgets(ctx context.Context, cluster Cluster, c *render.Component, all map[string]*render.Component) ([]budget.Summary, error) {
	client, coreV1, err := cluster.connect()
	if err != nil {
		return nil, err
	}
	recorded, err := records.List(ctx, coreV1.ConfigMaps(cluster.ServerNamespace), c.Name)
	if err != nil && !apierrors.IsForbidden(err) { // the quotas tell nearly as much
		return nil, err
	}
	ledger, err := cluster.ledgerOf(newLists(ctx, client), cluster.simulated(all), c, recorded)
	return ledger.Groups(), err
}

// ledgerOf returns the Ledger that the server would have. Recorded holds the records by UID.
func (c Cluster) ledgerOf(from *lists, state *core.State, component *render.Component, recorded map[string]*records.Record) (*budget.Ledger, error) {
	ledger, asks, claims := budget.New(), map[string]*budget.Ask{}, map[string]budget.Claim{}
	forecasts, _, err := state.Forecast(component.Name)
	if err != nil {
		return ledger, err
	}
	for _, record := range recorded {
		claims[record.Namespace] = claims[record.Namespace].With(record.Claim)
	}
	standings := map[string]budget.Standing{}
	for _, ns := range c.Namespaces {
		if standings[ns.Name] = budget.Out; ns.DeletionTimestamp != nil {
			standings[ns.Name] = budget.StandingOfDeleted(ns)
		}
	}
	for _, f := range forecasts {
		name := f.Job.Key.Namespace
		if !f.Job.Remove || f.Paused {
			standings[name] = budget.Member
		}
		if !f.Job.Remove && !f.Paused {
			// A part that can't be rendered asks nothing, and its own status says why.
			objects, _ := renderFrom(withoutSources{from}, component.Revision, f, cmp.Or(recorded[f.Job.Namespace.UID], &records.Record{}))
			asks[name] = render.AskIn(objects)
		}
	}
	for ref, object := range from.list(render.Ref{Kind: budget.QuotaKind}, "v1") {
		quota, err := budget.Read(object)
		if err != nil {
			return ledger, err
		}
		marks, ask := ownership.Read(ref.Kind, object), asks[ref.Namespace]
		if _, known := standings[ref.Namespace]; known && marks.Watched() && marks.Component == component.Name && marks.Quota != nil {
			ledger.SetQuota(ref.Namespace, ref.Name, quota)
			if len(claims[ref.Namespace].Shares) == 0 {
				claims[ref.Namespace] = budget.Claim{Shares: budget.Shares{quota.Group: {}}}
			}
		} else if ask != nil && ask.Name == ref.Name {
			ask.Found, ask.From = quota, marks.Component
		}
	}
	for name, standing := range standings {
		ledger.SetStanding(name, "", standing, true)
		ledger.SetClaim(name, claims[name], true, time.Time{})
		ledger.SetAsk(name, state.Placed(name, asks[name]))
	}
	return ledger, from.err
}

func (p *plan) ledger(ctx context.Context, store *records.Store) (*budget.Ledger, error) {
	if c := p.Component; c.DeletionTimestamp != nil || !c.Revision.Budgeted {
		return budget.New(), nil
	}
	recorded := map[string]*records.Record{}
	for _, record := range store.All() {
		if record.Component == p.Component.Name {
			recorded[record.UID] = record
		}
	}
	from := newLists(ctx, p.asUser.Inventory.Client)
	from.planned = p.Planned
	return p.ledgerOf(from, p.state, p.Component, recorded)
}
