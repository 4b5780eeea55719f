package core_test

import (
	"errors"
	"time"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/queue"
)

// message is in the stream until it is acked, or replaced by the part's next.
type message struct {
	queue.Work
	attempt int
}

// tenancy is one namespace UID, to a hook or a subscriber.
type tenancy struct {
	queue.Key
	uid string
}

func backoff(attempt int) time.Duration {
	return min(250*time.Millisecond<<min(attempt, 10), 30*time.Second)
}

func (w *world) publish(work queue.Work) {
	w.published++
	if w.lost[work.Key] = w.fault(30); w.lost[work.Key] {
		w.note("NATS loses the message of %s", work.Key)
		delete(w.stream, work.Key)
		return
	}
	m := &message{Work: work}
	w.stream[work.Key] = m
	w.deliverAfter(w.latency(), m)
	if w.fault(20) {
		w.deliverAfter(w.latency(), m)
	}
}

func (w *world) ack(m *message) {
	if w.stream[m.Key] == m {
		delete(w.stream, m.Key)
	}
}

func (w *world) deliverAfter(delay time.Duration, m *message) {
	w.after(delay, func() {
		switch l, c := w.leader, w.components[m.Component]; {
		case w.stream[m.Key] != m:
		case c == nil:
			w.ack(m)
		case l == nil: // the next one asks for it
		case !l.guarded[m.Component]:
			w.deliverAfter(time.Second, m)
		case l.state.Component(m.Component).Spec.External:
			m.attempt++
			w.subscriber(m)
		default:
			m.attempt++
			l.run(m)
		}
	})
}

func (l *leader) enqueue(key queue.Key, trigger queue.Trigger, delay time.Duration) {
	if !l.outbox[key] {
		l.outbox[key] = true
		l.after(delay, func() { l.publishDue(core.PublishDue{Key: key, Trigger: trigger}) })
	}
}

func (l *leader) publishDue(due core.PublishDue) {
	key := due.Key
	if delete(l.outbox, key); !l.guarded[key.Component] && l.state.Component(key.Component) != nil {
		l.enqueue(key, due.Trigger, 200*time.Millisecond)
		return
	}
	if c := l.state.Component(key.Component); c != nil && c.Spec.External {
		l.refreshRecords(key)
	}
	again := func(err error) {
		if err != nil {
			l.send(core.HandoverFailed{Key: key, Err: err})
		}
		l.enqueue(key, due.Trigger, l.latency())
	}
	switch step := ask(l, due); {
	case step.StoreRemovals:
		l.update(core.RemovalsDue{Component: key.Component}, again)
	case step.LookUp:
		due.Live = l.lookUp(key.Namespace)
		l.publishDue(due)
	case step.StoreRecord != nil:
		tenant := step.StoreRecord
		l.writeRecord(key, core.Record{UID: tenant.UID, OnboardingID: tenant.OnboardingID, External: true, OwesRemoval: true}, again)
	case step.DeleteRecord != "":
		l.writeRecord(key, core.Record{UID: step.DeleteRecord}, again)
	case step.Publish == nil:
	case l.fault(30):
		l.send(core.Published{Key: key, Err: errors.New("NATS is away")})
		again(nil)
	default:
		l.publish(*step.Publish)
		l.send(core.Published{Key: key})
	}
}

func (l *leader) writeRecord(key queue.Key, record core.Record, then func(error)) {
	l.writeRecordIf(func() bool { return true }, key, record, then)
}

func (l *leader) writeRecordIf(unchanged func() bool, key queue.Key, record core.Record, then func(error)) {
	var landed change
	l.write(func() (change, error) {
		if !unchanged() {
			return nil, errConflict
		}
		landed = l.putRecord(key, record)
		return landed, nil
	}, func(err error) {
		if err != nil && landed != nil {
			l.unanswered[key] = landed
		}
		then(err)
	})
}

func (l *leader) refreshRecords(key queue.Key) {
	if show := l.unanswered[key]; show != nil {
		delete(l.unanswered, key)
		show(l, true)
	}
}

func (w *world) lookUp(name string) *core.Live {
	ns := w.namespaces[name]
	if ns == nil {
		return &core.Live{Gone: true}
	}
	return &core.Live{UID: string(ns.UID), Gone: ns.DeletionTimestamp != nil, Concerns: ns.Labels[optIn] != "" || core.Marked(ns)}
}

// subscriber serves an external Component, and acks once the leader has answered its report.
func (w *world) subscriber(m *message) {
	if m.Hash == "" { // it is left from before the Component was external
		w.ack(m)
		return
	}
	report := queue.Report{Key: m.Key, UID: m.UID, Hash: m.Hash, Result: queue.ResultActive}
	switch {
	case w.fault(8):
		report.Result, report.Message, report.Permanent = queue.ResultFailed, "it cannot", w.fault(2)
	case m.Action == queue.Remove:
		report.Result = queue.ResultRemoved
		w.checkRemoval(m.Key, m.UID)
		delete(w.served, tenancy{m.Key, m.UID})
	default:
		w.served[tenancy{m.Key, m.UID}] = true
		w.succeeded(m.Key, m.Hash)
	}
	w.note("the subscriber of %s reports %s %s", m.Key, report.Result, report.Message)
	w.after(w.latency(), func() {
		l := w.leader
		if l == nil {
			return
		}
		if uid := ask(l, core.Reported{Report: report}).DeleteRecord; uid != "" {
			l.writeRecord(m.Key, core.Record{UID: uid}, func(error) { w.ack(m) })
		} else if report.Result == queue.ResultFailed && !report.Permanent {
			w.deliverAfter(backoff(m.attempt), m)
		} else if !l.dead {
			w.ack(m)
		}
	})
}

// run stands in for the dispatcher: one run at a time for a part, and an ack or a NAK after it.
func (l *leader) run(m *message) {
	key := m.Key
	if l.running[key] {
		l.waiting[key] = m
		return
	}
	job := ask(l, core.Delivered{Key: key})
	if job == nil {
		if !l.dead {
			l.ack(m)
		}
		return
	}
	l.running[key] = true
	l.refreshRecords(key)
	l.watchObjects(key.Component)
	r := &worker{leader: l, job: *job}
	r.do(r.plan(), func(err error) {
		l.note("run of %s (revision %s, removal %t) ends with %v, waits for %q, leaves %q", key, job.RevisionID, job.Remove, err, r.result.Waiting, r.result.Left)
		if delete(l.rendered, key); err == nil && r.digest != "" {
			l.rendered[key] = r.digest
		}
		l.lost[key] = l.lost[key] || errors.Is(err, core.ErrOvertaken)
		answered := core.Answered{Key: key}
		if ask(l, core.RunEnded{Job: *job, Result: r.result, Err: err}) {
			answered.RetryIn = backoff(m.attempt)
			l.deliverAfter(answered.RetryIn, m)
			l.lost[key] = l.lost[key] || l.stream[key] == nil // its duplicate was acked
		} else if !l.dead {
			l.ack(m)
		}
		l.send(answered)
		l.finished[key] = true
		delete(l.running, key)
		if next := l.waiting[key]; next != nil {
			delete(l.waiting, key)
			l.run(next)
		}
	})
}
