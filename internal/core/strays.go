package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A backup can bring objects that no watch covers, since their Component is gone or has dropped their kind. So restored
// namespaces are searched. What a missing Component has left is told of and never deleted: it may yet come from the backup too.

func (ns *namespace) needsSearch() bool { return !ns.gone() && (ns.unsearched || len(ns.strays) > 0) }

func (s *State) searchIfNeeded() {
	if slices.ContainsFunc(s.namespaces, (*namespace).needsSearch) {
		s.emit(Search{})
	}
}

// SearchDue begins a search. Its answer holds the namespaces to look in.
type SearchDue struct{}

// Restore is how a namespace's restore stands when a search begins.
type Restore struct {
	Origin   string
	UnderWay bool
	// Unclaimed holds the notes of patches whose Components may not exist.
	Unclaimed nsmeta.Notes
}

func (SearchDue) answer(s *State) map[string]Restore {
	restores := map[string]Restore{}
	for _, ns := range s.namespaces {
		if ns.needsSearch() {
			restores[ns.name] = Restore{ns.origin(), ns.restoring(), maps.Clone(ns.unclaimed)}
		}
	}
	return restores
}

// Searched names the objects that were found, of each Component that does not exist. Its answer is when to search again
// unasked, or 0. That is soon while a restore is young, and its objects are still arriving.
type Searched struct {
	// Restores is the answer to SearchDue.
	Restores map[string]Restore
	Found    map[queue.Key][]string
}

func (e Searched) answer(s *State) (again time.Duration) {
	left := map[string]map[string][]string{}
	for name := range e.Restores {
		left[name] = map[string][]string{}
	}
	for key, records := range s.records {
		// Heirs take their share out of a record once the restore is over.
		if restore, searched := e.Restores[key.Namespace]; searched && !restore.UnderWay && s.components[key.Component] == nil {
			left[key.Namespace][key.Component] = []string{"the record " + key.Component + "." + records[0].UID + " (a ConfigMap in nsonboard's namespace)"}
		}
	}
	for key, names := range e.Found {
		left[key.Namespace][key.Component] = append(left[key.Namespace][key.Component], slices.Sorted(slices.Values(names))...)
	}
	for _, name := range slices.Sorted(maps.Keys(left)) {
		if ns := s.find(name); ns != nil && ns.needsSearch() {
			ns.unsearched = e.Restores[name].UnderWay || ns.restoring()
			s.takeStrays(ns, left[name])
			if ns.unsearched {
				again = max(s.now.Sub(s.restoreBegan)/10, time.Second)
			} else {
				s.scheduleStatus(ns, Background) // its origin can go
			}
		}
	}
	return again
}

func (s *State) takeStrays(ns *namespace, left map[string][]string) {
	for _, p := range ns.strays {
		if _, found := left[p.Component]; !found && ns.unsearched {
			left[p.Component] = nil // more may come
		}
	}
	var strays []nsmeta.Part
	for _, component := range slices.Sorted(maps.Keys(left)) {
		strays = append(strays, strayPart(component, left[component]))
	}
	if slices.Equal(strays, ns.strays) {
		return
	}
	ns.strays = strays
	s.reconcile(ns, Demand{Background, queue.TriggerCheck})
	ns.recheck((*part).isLingering) // one of them may be what an heir waits for
}

// reviewStrays adds the parts that a backup names, whose objects may arrive at any time, and drops the Components that exist.
func (s *State) reviewStrays(ns *namespace) {
	if ns.justRestored() && len(ns.strays) == 0 {
		for _, component := range slices.Sorted(maps.Keys(nsmeta.RecordedHashes(ns.stored))) {
			if s.components[component] == nil && len(validation.IsDNS1123Label(component)) == 0 {
				ns.strays = append(ns.strays, strayPart(component, nil))
			}
		}
	}
	ns.strays = slices.DeleteFunc(ns.strays, func(p nsmeta.Part) bool { return ns.gone() || s.components[p.Component] != nil })
}

func strayPart(component string, names []string) nsmeta.Part {
	reason := v1alpha1.ReasonWaitingForObject
	message := "The Component does not exist, and the backup may bring it or its objects. Once all is restored, remove the namespace's annotation " + v1alpha1.AnnotationRestoring
	if len(names) > 0 {
		reason, message = v1alpha1.ReasonLeftOver, fmt.Sprintf(
			"The Component does not exist. Restore it, or take away what it left: %s. `nsonboard audit` lists its objects, and says how to keep one", strings.Join(cause.Shortened(names), ", "))
	}
	return nsmeta.Part{Component: component, Phase: v1alpha1.PhasePending, Reason: reason, Message: cause.Message(message)}
}

// storedStrays are those that an earlier leader has found, once reviewStrays has been over them.
func (ns *namespace) storedStrays() []nsmeta.Part {
	if ns.stored == nil || ns.phase() == v1alpha1.PhaseActive {
		return nil
	}
	return slices.DeleteFunc(nsmeta.Parts(ns.stored), func(p nsmeta.Part) bool {
		return p.Reason != v1alpha1.ReasonLeftOver && (p.Reason != v1alpha1.ReasonWaitingForObject || p.Hash != nsmeta.Hash{})
	})
}
