package core

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// A backup can bring objects that no watch covers, since their Component is gone or has dropped their kind. So restored
// namespaces are searched. What a missing Component has left is told of and never deleted: it may yet come from the backup too.

func (ns *namespace) needsSearch() bool { return !ns.gone() && (ns.unsearched || len(ns.strays) > 0) }

// SearchDue begins a search. Its answer holds the namespaces to look in, and is true for those that are still being restored.
type SearchDue struct{}

func (SearchDue) answer(s *State) map[string]bool {
	restoring := map[string]bool{}
	for _, ns := range s.namespaces {
		if ns.needsSearch() {
			restoring[ns.name] = ns.restoring()
		}
	}
	return restoring
}

// Searched names the objects that were found, of each Component that does not exist.
type Searched struct {
	// Restoring is the answer to SearchDue.
	Restoring map[string]bool
	Found     map[queue.Key][]string
}

func (e Searched) apply(s *State) {
	left := map[string]map[string][]string{}
	add := func(key queue.Key, names ...string) {
		if left[key.Namespace] == nil {
			left[key.Namespace] = map[string][]string{}
		}
		left[key.Namespace][key.Component] = append(left[key.Namespace][key.Component], names...)
	}
	for key, names := range e.Found {
		add(key, names...)
	}
	for key, records := range s.records {
		// Heirs take their share out of a record once the restore is over.
		if restoring, searched := e.Restoring[key.Namespace]; searched && !restoring {
			for _, record := range records {
				add(key, "the ConfigMap "+key.Component+"."+record.UID+" in nsonboard's namespace")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.Restoring)) {
		if ns := s.find(name); ns != nil && ns.needsSearch() {
			ns.unsearched, ns.strays = e.Restoring[name] || ns.restoring(), nil
			for component, names := range left[name] {
				ns.strays = append(ns.strays, strayPart(component, names))
			}
			s.reconcile(ns, Demand{Background, queue.TriggerCheck})
		}
	}
}

func strayPart(component string, names []string) nsmeta.Part {
	return nsmeta.Part{Component: component, Phase: v1alpha1.PhasePending, Reason: v1alpha1.ReasonLeftOver, Message: cause.Message(fmt.Sprintf(
		"The Component does not exist. Restore it, or delete what it left: %s. To keep an object, remove its annotation %s",
		strings.Join(cause.Shortened(slices.Sorted(slices.Values(names))), ", "), v1alpha1.AnnotationOwner))}
}

// storedStrays are those that an earlier leader has found, once reconcile has dropped the Components that exist.
func (ns *namespace) storedStrays() []nsmeta.Part {
	if ns.stored == nil {
		return nil
	}
	return slices.DeleteFunc(nsmeta.Parts(ns.stored), func(p nsmeta.Part) bool { return p.Reason != v1alpha1.ReasonLeftOver })
}
