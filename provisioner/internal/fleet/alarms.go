package fleet

import (
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/inventory"
)

const (
	// A change that follows a run within fightWindow, freeFights times in a row,
	// is another controller undoing our work. Repairs then slow down.
	fightWindow   = time.Second
	freeFights    = 10
	maxFightDelay = 5 * time.Second
)

// alarm hears of a change of an object that concerns a part.
func (c *component) alarm(name string, alarm inventory.Alarm) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.launch == nil || c.components[c.name] != c {
		return
	}
	because := why{feed.Fleet, queue.TriggerCheck}
	if alarm == inventory.Touched || alarm == inventory.Damaged {
		because = why{feed.Urgent, queue.TriggerDrift}
	}
	ns := c.namespace(name)
	p := ns.part(c.name)
	if p != nil && p.goal.action == keep && alarm == inventory.Damaged {
		p.stale = true
		c.changed.send()
	}
	if p == nil || !p.goal.takesWork() {
		c.revisit(ns, p, because)
		return
	}
	if alarm == inventory.Damaged {
		p.stale = true
		p.showOutstanding()
		c.scheduleStatus(ns, feed.Urgent)
	}
	if because.lane == feed.Urgent {
		p.repair(because)
	} else if !p.due {
		p.request(because)
	}
}

// revisit looks again at a namespace that seemed to have nothing of the Component.
func (c *component) revisit(ns *namespace, p *part, because why) {
	if p != nil {
		p.removed = false
	}
	c.reconsider(ns, because)
	if p = ns.part(c.name); p == nil || p.goal.action == none {
		c.worker.Inventory.Repaired(ns.name)
	}
}

func (p *part) repair(because why) {
	switch {
	case p.due && p.fights > freeFights:
		return // its timer runs
	case p.due:
	case p.running || time.Since(p.movedAt) < fightWindow:
		p.fights = min(p.fights+1, 2*freeFights)
	default:
		p.fights = 0
	}
	if p.fights <= freeFights {
		p.request(because)
		return
	}
	if p.fights == freeFights+1 {
		p.log().Warn("Something keeps changing this part's objects; repairs slow down")
	}
	p.due, p.movedAt = true, time.Now()
	time.AfterFunc(min(dispatch.Backoff(int(p.fights-freeFights)), maxFightDelay), func() {
		p.component.mu.Lock()
		defer p.component.mu.Unlock()
		p.request(because)
	})
}

// watchHealth retries what a broken watch had failed once it works, and fails
// a part whose own watch has lost its rights. The name is "" for a watch of all namespaces.
func (c *component) watchHealth(name string, err error) {
	if err != nil {
		c.log.Debug("A watch failed", zap.String("namespace", name), zap.Error(err)) // the part or Ready reports it
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	mended := []string{cause.MissingRights, cause.UnknownKind, cause.Unavailable, cause.Timeout}
	retry := func(p *part) {
		if err == nil && p.state.Phase == v1alpha1.PhaseFailed && slices.Contains(mended, p.state.Reason) {
			p.request(why{feed.Fleet, queue.TriggerCheck})
		}
	}
	if name == "" {
		c.changed.send()
		for p := range c.parts() {
			retry(p)
		}
	} else if p := c.partIn(name); p != nil {
		retry(p)
		if err != nil && cause.Reason(err) == cause.Denied && p.state.Phase == v1alpha1.PhaseActive {
			p.request(why{feed.Fleet, queue.TriggerCheck})
		}
	}
}

// recordChanged hears of a record that someone else changed, such as an administrator who drops a removal.
func (f *Fleet) recordChanged(key queue.Key) {
	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.components[key.Component]
	if f.launch == nil || c == nil {
		return
	}
	because := why{feed.Urgent, queue.TriggerDrift}
	ns := f.namespace(key.Namespace)
	c.revisit(ns, ns.part(c.name), because)
	if p := ns.part(c.name); p != nil {
		p.request(because)
	}
	c.changed.send()
}
