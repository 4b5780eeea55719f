// Package core decides what each namespace should have, and what to do next.
//
// It has no lock, goroutine, clock, client or CEL. An [Event] and the time go into
// [State.Handle], and [Effect]s come out, so the same events always give the same effects.
// A [Question] goes into [Ask], and also gives an answer, which is for its sender to carry out.
// Package leader feeds it from the cluster, and the simulator in this package's tests from a model.
//
// One Component in one namespace is a part. Any event that bears on a namespace ends in
// reconcile, which gives each of its parts a goal. A new goal that takes work asks for a message,
// the message starts a run, and the run's outcome becomes the part's status.
package core

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Config is what the server's flags tell the core.
type Config struct {
	// AdmissionFailsClosed says that no namespace can opt in unseen by the webhook.
	AdmissionFailsClosed bool
	// EmbeddedNATS says that subscribers in other pods cannot reach the queue.
	EmbeddedNATS bool
}

// State is the leader's picture of the cluster. It is not safe for concurrent use.
type State struct {
	Config
	// started is false until the picture is complete, since a partial one would look like things to remove.
	started bool
	// namespaces is sorted by name.
	namespaces []*namespace
	components map[string]*component
	// ordered has each Component after its dependencies.
	ordered []*component
	records map[queue.Key][]Record

	// restoreBegan is when a namespace was last seen to come from a backup.
	restoreBegan time.Time
	// goals counts the goals that have been set and the runs that have begun, and so numbers them.
	goals uint64

	// now and effects are those of the event in hand.
	now     time.Time
	effects []Effect
}

// New returns an empty State.
func New(cfg Config) *State {
	return &State{Config: cfg, components: map[string]*component{}, records: map[queue.Key][]Record{}}
}

// Event is something that has happened. Each is declared beside the code that handles it.
type Event interface{ apply(*State) }

// Handle takes in an event, and returns what to do about it, in order.
func (s *State) Handle(now time.Time, event Event) []Effect {
	s.now, s.effects = now, nil
	event.apply(s)
	s.serveBudgets()
	return s.effects
}

// Question is an event that has an answer.
type Question[Answer any] interface{ answer(*State) Answer }

// Ask is Handle for a Question.
func Ask[Answer any](s *State, now time.Time, question Question[Answer]) (Answer, []Effect) {
	s.now, s.effects = now, nil
	answer := question.answer(s)
	s.serveBudgets()
	return answer, s.effects
}

func (s *State) emit(effect Effect) { s.effects = append(s.effects, effect) }

// Started says that every Namespace, Component and record has been seen. Each part is then checked once.
type Started struct {
	// Revisions are the stored ones, by Component.
	Revisions map[string][]*nsmeta.Revision
}

func (e Started) apply(s *State) {
	s.started = true
	for _, c := range s.ordered {
		for _, revision := range e.Revisions[c.name] {
			c.revisions[revision.ID] = cmp.Or(c.revisions[revision.ID], revision)
		}
	}
	for _, ns := range s.namespaces {
		ns.strays = ns.storedStrays()
	}
	for _, active := range []bool{false, true} { // those that lack something go first
		for _, ns := range slices.Clone(s.namespaces) {
			if (ns.phase() == v1alpha1.PhaseActive) == active {
				s.reconcile(ns, Demand{Background, queue.TriggerCheck})
				ns.retry()
			}
		}
	}
	for _, c := range s.ordered {
		c.resumeWaves()
	}
	s.searchIfNeeded()
}

func (s *State) search(name string) (at int, found bool) {
	return slices.BinarySearchFunc(s.namespaces, name, func(ns *namespace, name string) int { return strings.Compare(ns.name, name) })
}

// find returns nil for a name that has neither opted in nor anything left to remove.
func (s *State) find(name string) *namespace {
	if at, found := s.search(name); found {
		return s.namespaces[at]
	}
	return nil
}

// namespace finds or adds a name. Reconcile drops it again if nothing comes of it.
func (s *State) namespace(name string) *namespace {
	at, found := s.search(name)
	if !found {
		s.namespaces = slices.Insert(s.namespaces, at, &namespace{name: name})
	}
	return s.namespaces[at]
}

// part returns nil if there is none.
func (s *State) part(key queue.Key) *part {
	if ns := s.find(key.Namespace); ns != nil {
		return ns.part(key.Component)
	}
	return nil
}

// reconcile brings each of a namespace's goals up to date, and sees to its status.
func (s *State) reconcile(ns *namespace, demand Demand) {
	if !s.started {
		return
	}
	known := make(map[*component]*part, len(ns.parts))
	for _, p := range ns.parts {
		known[p.component] = p
	}
	ns.parts = make([]*part, len(s.ordered))
	for i, c := range s.ordered {
		if ns.parts[i] = known[c]; ns.parts[i] == nil {
			ns.parts[i] = c.newPart(ns)
		}
	}
	// Removals go against the order of dependencies, and so may an older revision, so it can take another pass.
	for again := true; again; {
		changed, depends := false, false
		for _, p := range ns.parts {
			changed = p.setGoal(p.nextGoal(), demand) || changed
			depends = depends || p.depends()
		}
		if again = changed && depends; changed {
			ns.recheck(func(p *part) bool { return p.lingers || p.borrows })
		}
	}
	for _, p := range ns.parts {
		p.component.tellStanding(ns, p)
	}
	ns.parts = slices.Clone(slices.DeleteFunc(ns.parts, (*part).over))
	s.reviewStrays(ns)
	for _, p := range ns.parts {
		// Its Component counts it, and may hear of a dependency's failure in no other way.
		if blocked := p.blockedByFailure(); blocked != p.blocked {
			p.blocked = blocked
			p.component.statusChanged()
		}
	}
	ns.endLoopIfSettled()
	if at, found := s.search(ns.name); found && ns.stored == nil && len(ns.parts) == 0 {
		s.namespaces = slices.Delete(s.namespaces, at, at+1)
	}
	s.scheduleStatus(ns, demand.Priority)
}

func (s *State) reconcileAll() {
	for _, ns := range slices.Clone(s.namespaces) {
		s.reconcile(ns, Demand{Background, queue.TriggerComponent})
	}
}

func count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}
