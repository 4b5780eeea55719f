package core

import (
	"time"

	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// maxAlarm bounds each timer, so that far dates leave none behind, and a clock that is set is noticed.
const maxAlarm = time.Minute

// setAlarm has the Component look for times that have expired, no later than at.
func (c *component) setAlarm(at time.Time) {
	if latest := c.now.Add(maxAlarm); at.After(latest) {
		at = latest
	}
	if !at.IsZero() && (c.alarm.IsZero() || at.Before(c.alarm)) {
		c.alarm = at
		c.emit(Timer{at.Sub(c.now), alarmRang{c.name, at}})
	}
}

type alarmRang struct {
	component string
	at        time.Time
}

func (e alarmRang) apply(s *State) {
	c := s.components[e.component]
	if c == nil || !c.alarm.Equal(e.at) {
		return
	}
	c.alarm = time.Time{}
	for p := range c.parts() {
		p.checkTime()
	}
}

func (p *part) checkTime() {
	switch c, r := p.component, p.rendering; {
	case r == nil || r.Next.IsZero():
	case r.Next.After(c.now):
		c.setAlarm(r.Next)
	default:
		r.Last, r.Next = r.Next, time.Time{}
		p.suspect(&Change{Trigger: queue.TriggerTime})
		c.statusChanged()
	}
}

// keepsException reports whether the part has failed since before a time that its objects go by, or has not got that time's change.
func (p *part) keepsException() bool {
	if (!p.is(v1alpha1.PhaseFailed) && !p.keptActive()) || !p.goal.member || p.rendering == nil || p.rendering.Last.IsZero() {
		return false
	}
	shown := p.stored()
	return (p.change != nil && p.change.Trigger == queue.TriggerTime) || (shown.Phase == v1alpha1.PhaseFailed && p.rendering.Last.After(shown.Since))
}
