package core

import (
	"slices"
	"time"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// These methods only read.

// Component returns the Component as last seen, or nil. Callers must not change it.
func (s *State) Component(name string) *v1alpha1.Component {
	if c := s.components[name]; c != nil {
		return c.object
	}
	return nil
}

// Jobs returns, by namespace, the job that each of a Component's parts has last had, or else is to have.
func (s *State) Jobs(component string) map[string]Job {
	jobs := map[string]Job{}
	if c := s.components[component]; c != nil {
		for p := range c.parts() {
			job := p.job()
			if c.revisions[p.ran.Revision] != nil {
				job.RevisionID = p.ran.Revision
			}
			if job.Remove = !p.goal.member; p.namespace.stored != nil && p.goal.action != none {
				jobs[p.namespace.name] = job
			}
		}
	}
	return jobs
}

// Neighbour is what a run may know of another part.
type Neighbour struct {
	// Component is nil if there is none.
	Component *v1alpha1.Component
	// Now is what the part is to have, and Latest what its Component's latest spec would give it. Either is nil for nothing.
	// It has no RevisionID where that is not known, as for a part that keeps what it has.
	Now, Latest *Job
}

// Neighbour tells of any part, or of the lack of one.
func (s *State) Neighbour(key queue.Key) Neighbour {
	n, p := Neighbour{Component: s.Component(key.Component)}, s.part(key)
	if p == nil {
		return n
	}
	if p.goal.action == keep || (p.goal.member && p.goal.action != none) {
		if n.Now = new(p.job()); p.goal.action == keep || p.goal.revision == nil {
			n.Now.RevisionID = ""
		}
	}
	if p.goal.member {
		if n.Latest = new(p.job()); p.component.latest != nil {
			n.Latest.RevisionID = p.component.latest.ID
		}
	}
	return n
}

// Eventually is Neighbour, once no wave or suspension holds the part back.
func (s *State) Eventually(key queue.Key) Neighbour {
	n := s.Neighbour(key)
	if p := s.part(key); p != nil && !p.paused() {
		n.Now = n.Latest
	}
	return n
}

// Early reports whether the watch has yet to show the change that admission has published a message for.
func (s *State) Early(work queue.Work) bool {
	ns := s.find(work.Namespace)
	switch enabled := ns != nil && ns.enabled; {
	case work.Trigger != queue.TriggerAdmission:
		return false
	case work.Action == queue.Remove:
		return enabled
	default:
		return !enabled || ns.annotation(v1alpha1.AnnotationOnboardingID) != work.OnboardingID
	}
}

// Awaits reports whether a part's message may still be needed. Withdraw sees to an external part's.
func (s *State) Awaits(key queue.Key) bool {
	c, p := s.components[key.Component], s.part(key)
	return c == nil || c.external() || (p != nil && p.unsettled())
}

// Failing reports whether a part has failed, and is being retried.
func (s *State) Failing(key queue.Key) bool {
	p := s.part(key)
	return p != nil && p.is(v1alpha1.PhaseFailed) && p.goal.takesWork()
}

// Forecast is what a Component's latest spec means for one namespace, once no wave or suspension holds it back.
type Forecast struct {
	Job Job
	// Outdated means that the namespace has yet to have this job.
	Outdated, Paused bool
	// Lacks names a dependency that does not serve the namespace.
	Lacks string
	// Err is the failure of spec.match.
	Err error
	// Shown is the part as the Namespace has it today.
	Shown nsmeta.Part
}

// Forecast tells of each namespace that a Component serves or would leave, and returns the sizes of its waves if it has any to go through.
func (s *State) Forecast(component string) (forecasts []Forecast, waves []int, err error) {
	c := s.components[component]
	for p := range c.parts() {
		if p.namespace.gone() || (!p.goal.member && !p.shown()) {
			continue
		}
		f := Forecast{Outdated: true, Paused: p.paused(), Job: Job{
			Key: p.key(), Remove: !p.goal.member, Namespace: p.namespace.inputs(), Audience: c.audience,
			Orphan: c.orphans(), Restoring: p.goal.restoring, Origin: p.namespace.origin(), Exiting: p.goal.exiting, Deleting: c.deleting(), Now: s.now,
		}}
		if p.goal.member {
			f.Shown = p.stored()
			f.Job.Edited = f.Shown.Hash.Revision != c.latest.ID
			f.Outdated, f.Err = f.Shown.Hash != c.latest.Hash(f.Job.Namespace), p.matchErr()
			for _, name := range slices.Backward(c.latest.DependsOn) {
				if other := p.namespace.part(name); other == nil || !other.goal.member {
					f.Lacks = name
				}
			}
		}
		forecasts = append(forecasts, f)
	}
	if members := c.members(); c.staging() && len(members) > 0 {
		for i := range members {
			members[i].joined = time.Time{} // each was there before a rollout that has yet to begin
		}
		var assigned [][]member
		assigned, err = assignWaves(c.object.Spec.Rollout.Waves, members, s.now)
		for _, wave := range assigned {
			waves = append(waves, len(wave))
		}
	}
	return forecasts, waves, err
}
