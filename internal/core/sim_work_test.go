package core_test

import (
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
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
	if w.fault(30) {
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
	l.write(func() (change, error) { return l.putRecord(key, record), nil }, then)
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
	l.watchObjects(key.Component)
	r := &worker{leader: l, job: *job}
	r.do(r.plan(), func(err error) {
		l.note("run of %s (revision %s, removal %t) ends with %v", key, job.RevisionID, job.Remove, err)
		answered := core.Answered{Key: key}
		if ask(l, core.RunEnded{Job: *job, Result: r.result, Err: err}) {
			answered.RetryIn = backoff(m.attempt)
			l.deliverAfter(answered.RetryIn, m)
		} else if !l.dead {
			l.ack(m)
		}
		l.send(answered)
		delete(l.running, key)
		if next := l.waiting[key]; next != nil {
			delete(l.waiting, key)
			l.run(next)
		}
	})
}

// worker is one run, in steps between which anything can happen.
type worker struct {
	*leader
	job    core.Job
	result core.Result
}

type workStep func(then func(error))

func (r *worker) do(steps []workStep, end func(error)) {
	if len(steps) == 0 {
		end(nil)
		return
	}
	steps[0](func(err error) {
		if err != nil {
			end(err)
		} else if !r.dead {
			r.do(steps[1:], end)
		}
	})
}

func (r *worker) plan() (steps []workStep) {
	job := &r.job
	if job.Unseen {
		live := r.lookUp(job.Key.Namespace)
		if job.Namespace.UID, job.Gone = live.UID, live.Gone; live.Concerns {
			return []workStep{r.fail(core.ErrOvertaken)}
		}
	}
	for _, record := range r.records[job.Key] {
		if job.Remove || record.UID != job.Namespace.UID {
			steps = append(steps, r.callHook(record.UID, false), func(then func(error)) { r.writeRecord(job.Key, core.Record{UID: record.UID}, then) })
		}
	}
	if job.Remove && job.Gone {
		return append(steps, r.fail(nil))
	}
	if job.Remove {
		return append([]workStep{r.askGuard, r.writeObject(nsmeta.Hash{}), r.patchLabel(false)}, steps...)
	}
	return append(steps, r.provision(r.compiled[job.RevisionID])...)
}

func (r *worker) provision(revision *revision) (steps []workStep) {
	key, uid, hash := r.job.Key, r.job.Namespace.UID, revision.Hash(r.job.Namespace)
	if _, err := revision.Params(r.job.Namespace); err != nil {
		return []workStep{r.fail(err)}
	}
	team := r.teams[key.Namespace]
	object := revision.object(r.job.Namespace, team)
	if delete(r.rendered, key); revision.looksUp && revision.content != nothing {
		if r.rendered[key] = team; r.objects[key] != object {
			r.rendered[key] = -1
			r.send(core.FoundStale{Key: key})
		}
	}
	if (revision.hook || revision.content == initial) &&
		!slices.ContainsFunc(r.records[key], func(record core.Record) bool { return record.UID == uid && (record.OwesRemoval || !revision.hook) }) {
		steps = append(steps, func(then func(error)) {
			r.writeRecord(key, core.Record{UID: uid, OnboardingID: r.job.Tenant().OnboardingID, OwesRemoval: revision.hook, Requesters: []string{}}, then)
		})
	}
	if revision.hook {
		steps = append(steps, r.callHook(uid, true))
	}
	switch _, exists := r.objects[key]; {
	case revision.content == fails:
		r.checkCanary(key.Namespace)
		return append(steps, r.fail(errors.New("the object is invalid")))
	case revision.content != nothing:
		r.result.Objects = 1
		steps = append(steps, r.writeObject(object))
	case exists:
		steps = append(steps, r.askGuard, r.writeObject(nsmeta.Hash{}))
	}
	return append(steps, r.patchLabel(revision.content == labelling), func(then func(error)) {
		r.succeeded(key, hash.String())
		if _, follows := r.rendered[key]; follows {
			r.rendered[key] = team
		}
		then(nil)
	})
}

func (r *worker) fail(err error) workStep {
	return func(then func(error)) { r.after(r.latency(), func() { then(err) }) }
}

func (r *worker) callHook(uid string, onboard bool) workStep {
	return func(then func(error)) {
		if r.fault(10) {
			r.fail(errors.New("the hook answers 503"))(then)
			return
		}
		if r.served[tenancy{r.job.Key, uid}] = true; !onboard {
			delete(r.served, tenancy{r.job.Key, uid})
		}
		r.fail(nil)(then)
	}
}

func (r *worker) askGuard(then func(error)) {
	if r.job.Remove && r.job.Orphan {
		then(nil)
		return
	}
	event := core.RemovalAsked{Key: r.job.Key, Checked: r.state.Edited(r.job.Key.Component)}
	event.Emptied = slices.DeleteFunc(slices.Clone(event.Checked), func(job core.Job) bool { return r.compiled[job.RevisionID].content != nothing })
	if !ask(r.leader, event) {
		then(core.ErrRemovalHeld)
		return
	}
	r.update(core.RemovalsDue{Component: r.job.Key.Component}, then)
}

func (r *worker) overtaken() bool {
	live := r.lookUp(r.job.Key.Namespace)
	return live.Gone || live.UID != r.job.Namespace.UID
}

func (r *worker) writeObject(hash nsmeta.Hash) workStep {
	return func(then func(error)) {
		r.write(func() (change, error) {
			switch {
			case r.overtaken():
				return nil, core.ErrOvertaken
			case r.objects[r.job.Key] == hash:
				return nil, nil
			case r.job.Remove:
				r.checkRemoval(r.job.Key, r.job.Namespace.UID)
			}
			// No one is left to remove what a dead leader's write brings after its Component has finished leaving.
			if c := r.components[r.job.Key.Component]; r.dead && !r.job.Remove && (c == nil || c.DeletionTimestamp != nil) {
				r.mayLeave.Insert(r.job.Key.Component)
			}
			return r.putObject(r.job.Key, hash), nil
		}, then)
	}
}

func (r *worker) patchLabel(wanted bool) workStep {
	name, label := r.job.Key.Namespace, r.job.Key.Component
	return func(then func(error)) {
		if r.overtaken() || (r.namespaces[name].Labels[label] != "") == wanted {
			then(nil)
			return
		}
		r.editNamespace(name, func(ns *corev1.Namespace) {
			if ns.Labels[label] = "on"; !wanted {
				delete(ns.Labels, label)
			}
		})
		r.result.PatchedNamespace = r.namespaces[name].ResourceVersion
		r.fail(nil)(then)
	}
}
