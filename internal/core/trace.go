package core

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/cause"
)

// maxTraceDelay is how long a change's Event waits for the last of its namespaces.
const maxTraceDelay = time.Minute

// trace gathers what one change has done, for its Event.
type trace struct {
	began               time.Time
	namespaces, objects sets.Set[string]
}

func (p *part) noteWritten(change *Change, objects []string) {
	c := p.component
	if change == nil || len(objects) == 0 {
		return
	}
	t := trace{c.now, sets.New(p.namespace.name), sets.New(objects...)}
	if change.Own {
		c.tell(change, t)
		return
	}
	if earlier, ok := c.traces[*change]; !ok {
		c.traces[*change] = t
	} else if earlier.namespaces.Insert(p.namespace.name); len(earlier.objects) < sampleSize {
		earlier.objects.Insert(objects...)
	}
	c.statusChanged()
}

// tellChanges leaves the Event of each change that has reached its namespaces, and returns when to look again.
func (c *component) tellChanges() (again time.Duration) {
	if len(c.traces) == 0 {
		return 0
	}
	underWay := sets.New[Change]()
	for p := range c.parts() {
		if p.goal.takesWork() && p.awaitsChange() {
			underWay.Insert(*p.change)
		}
	}
	for _, change := range slices.SortedFunc(maps.Keys(c.traces), func(a, b Change) int { return cmp.Compare(a.String(), b.String()) }) {
		if left := c.traces[change].began.Add(maxTraceDelay).Sub(c.now); left > 0 && underWay.Has(change) {
			again = min(cmp.Or(again, left), left)
			continue
		}
		c.tell(&change, c.traces[change])
		delete(c.traces, change)
	}
	return again
}

func (c *component) tell(change *Change, t trace) {
	for _, event := range c.eventOf(change, t) {
		c.emit(event)
	}
}

// eventOf returns none for a namespace that has gone since.
func (c *component) eventOf(change *Change, t trace) []Notify {
	names, objects := sets.List(t.namespaces), strings.Join(cause.Shortened(sets.List(t.objects)), "; ")
	if len(names) > 1 {
		return []Notify{{c.reference(), corev1.EventTypeNormal, "Changed", cause.Message(fmt.Sprintf(
			"After %s, in %d namespaces (%s): %s", change, len(names), strings.Join(cause.Shortened(names), ", "), objects))}}
	}
	if ns := c.find(names[0]); ns != nil && !ns.gone() {
		return []Notify{{ns.reference(), corev1.EventTypeNormal, "Changed", cause.Message(fmt.Sprintf("Component %s, after %s: %s", c.name, change, objects))}}
	}
	return nil
}

// Stopping says that the leader's work has ended. Its answer holds the Events of the changes that were under way.
type Stopping struct{}

func (Stopping) answer(s *State) (events []Notify) {
	for _, c := range s.ordered {
		for change, t := range c.traces {
			events = append(events, c.eventOf(&change, t)...)
		}
	}
	return events
}
