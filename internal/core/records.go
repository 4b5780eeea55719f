package core

import (
	"encoding/json"
	"slices"

	"github.com/nsonboard/nsonboard/internal/budget"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Record sums up what is stored about one Component's work for one namespace UID.
type Record struct {
	UID string
	// OnboardingID is empty until a record is migrated, which StoreRecord does. Requesters are those that its hooks were told of.
	OnboardingID string
	Requesters   []string
	// External means that a subscriber is owed a removal, and OwesRemoval that it or a hook is.
	External, OwesRemoval bool
	// AwaitsNamespace means that a backup has brought it, and that its tenant had not begun to leave.
	AwaitsNamespace bool
	// Note is what the Namespace is to say of its patches.
	Note  json.RawMessage
	Claim budget.Claim
}

// Tenant tells a namespace that has come back from a backup from a new one of its name.
type Tenant struct {
	UID, OnboardingID, Requester string
	Restoring                    bool
}

func tenantOf(ns nsmeta.Inputs, restoring bool) Tenant {
	return Tenant{ns.UID, ns.Annotations[v1alpha1.AnnotationOnboardingID], ns.Annotations[v1alpha1.AnnotationRequestedBy], restoring}
}

// Tenant returns whom the job is for.
func (j Job) Tenant() Tenant { return tenantOf(j.Namespace, j.Restoring) }

func (ns *namespace) tenant() Tenant { return tenantOf(ns.inputs(), ns.restoring()) }

// IsOf reports whether the record is the tenant's, from before a restore or since. The id alone
// is no proof, as anyone can give one during an outage. Admission vouches for the other two.
func (r Record) IsOf(t Tenant) bool {
	return r.UID == t.UID || (r.OnboardingID == t.OnboardingID && (t.Restoring || r.WasRequestedBy(t.Requester)))
}

// WasRequestedBy reports whether its hooks were told of no other requester.
func (r Record) WasRequestedBy(user string) bool {
	return !slices.ContainsFunc(r.Requesters, func(requester string) bool { return requester != user })
}

// RecordsChanged tells of all of a part's records: one for each namespace that has had the name.
type RecordsChanged struct {
	Key     queue.Key
	Records []Record
	// Own is unset for someone else's change, such as an administrator's who drops a removal.
	Own bool
}

func (e RecordsChanged) apply(s *State) {
	if s.records[e.Key] = e.Records; len(e.Records) == 0 {
		delete(s.records, e.Key)
	}
	if c := s.components[e.Key.Component]; c != nil {
		c.tellClaim(e.Key, e.Own)
	}
	if ns := s.find(e.Key.Namespace); ns != nil {
		ns.recheck(func(p *part) bool { return p.lingers && p.key() != e.Key })
	}
	// A run's own changes are looked at when it ends.
	if p := s.part(e.Key); e.Own && p != nil && p.isRunning() {
		return
	}
	demand := Demand{Urgent, queue.TriggerDrift}
	if p := s.part(e.Key); e.Own && p != nil {
		demand = Demand{p.demand.Priority, queue.TriggerNamespace}
	}
	s.reconcile(s.namespace(e.Key.Namespace), demand)
	if p := s.part(e.Key); p != nil {
		if p.component.statusChanged(); !e.Own || p.lacksRecord() || p.hasEarlierRecord() {
			p.request(demand)
		}
	}
}

func (p *part) records() []Record { return p.component.records[p.key()] }

// lacksRecord reports whether a subscriber could hold a namespace whose removal is on no record. The
// deletion for an earlier removal can land after the namespace has come back.
func (p *part) lacksRecord() bool {
	return p.component.external() && p.goal.action == provision &&
		!slices.ContainsFunc(p.records(), func(r Record) bool { return r.External && r.IsOf(p.namespace.tenant()) })
}

// hasEarlierRecord reports whether a run has yet to close the record of an earlier namespace of the name.
func (p *part) hasEarlierRecord() bool {
	return !p.component.external() && p.goal.action == provision &&
		slices.ContainsFunc(p.records(), func(r Record) bool { return r.UID != p.namespace.inputs().UID })
}
