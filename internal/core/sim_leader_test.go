package core_test

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// leader stands in for package leader. When it crashes, all that it had yet to do is lost.
type leader struct {
	*world
	state *core.State
	dead  bool

	// seen is the version that its watches have reached for each object, and writing that of its own write.
	seen, writing map[[2]string]int
	watchLag      map[string]time.Duration
	records       map[queue.Key][]core.Record
	teams         map[string]team
	limits        map[string]int64
	// unanswered holds each part's write of a record that has landed, and seemed to fail.
	unanswered map[queue.Key]change
	// view is what its watches show of the objects that Components look after. Surprises are those that it has not last written itself.
	view      map[render.Ref]*ownership.Object
	surprises map[render.Ref]bool
	// follows holds the objects of whose changes each part that has run wants to hear.
	follows map[queue.Key][]render.Ref
	// reads holds the parts that look their team up, and rendered the digest of each one's last run, if that worked.
	reads    map[queue.Key]bool
	rendered map[queue.Key]string
	// sifting counts each Component's sifts that have yet to end.
	sifting map[string]int
	// watching and guarded hold the Components whose objects are watched, and whose finalizer is on.
	watching, guarded         map[string]bool
	loops                     map[string]*workLoop
	outbox, running, finished map[queue.Key]bool
	waiting                   map[queue.Key]*message
}

// elect starts a leader that knows only what is stored.
func (w *world) elect() {
	w.note("a leader starts")
	l := &leader{
		world: w, state: core.New(core.Config{}), seen: map[[2]string]int{}, writing: map[[2]string]int{}, watchLag: map[string]time.Duration{},
		records: maps.Clone(w.records), watching: map[string]bool{}, guarded: map[string]bool{}, loops: map[string]*workLoop{},
		teams: maps.Clone(w.teams), reads: map[queue.Key]bool{}, rendered: map[queue.Key]string{}, sifting: map[string]int{}, unanswered: map[queue.Key]change{},
		outbox: map[queue.Key]bool{}, running: map[queue.Key]bool{}, finished: map[queue.Key]bool{}, waiting: map[queue.Key]*message{},
	}
	l.view, l.surprises, l.follows = maps.Clone(w.objects), map[render.Ref]bool{}, map[queue.Key][]render.Ref{}
	maps.DeleteFunc(l.view, func(_ render.Ref, o *ownership.Object) bool { return !o.Watched() })
	w.leader, l.limits = l, map[string]int64{}
	for team := range w.limits {
		l.limits[team] = w.largestBudget(team, w.now.Add(time.Nanosecond))
	}
	for _, name := range slices.Sorted(maps.Keys(w.namespaces)) {
		l.showNamespace(name, w.namespaces[name])
	}
	started := core.Started{Revisions: map[string][]*nsmeta.Revision{}}
	for _, name := range slices.Sorted(maps.Keys(w.components)) {
		l.showComponent(name, w.components[name], false)
		for _, id := range w.stored[name] {
			started.Revisions[name] = append(started.Revisions[name], &w.compiled[id].Revision)
		}
	}
	for _, key := range sortedKeys(w.records) {
		l.send(core.RecordsChanged{Key: key, Records: w.records[key]})
	}
	l.send(started)
	for _, key := range sortedKeys(w.stream) {
		w.deliverAfter(w.latency(), w.stream[key])
	}
	l.after(time.Second, l.sweep)
}

func (w *world) crash() {
	if w.leader != nil {
		w.note("the leader crashes")
		w.leader.dead, w.leader = true, nil
		w.after(w.upTo(3*time.Second), w.elect)
	}
}

func (l *leader) after(delay time.Duration, do func()) {
	l.world.after(delay, func() {
		if !l.dead {
			do()
		}
	})
}

func (l *leader) showNamespace(name string, ns *corev1.Namespace) {
	event := core.NamespaceChanged{Name: name}
	if ns != nil && (ns.Labels[optIn] != "" || core.Marked(ns)) {
		event.Stored, event.OptedIn = ns, ns.Labels[optIn] != ""
		if event.OptedIn && ns.DeletionTimestamp == nil && !nsmeta.Stamped(ns.Annotations) {
			event.Stamp = l.newStamp()
		}
	}
	event.Matches = evaluate(event.Unevaluated(l.state))
	l.send(event)
}

func (l *leader) showComponent(name string, c *v1alpha1.Component, own bool) {
	event := core.ComponentChanged{Name: name, Object: c, Own: own}
	if c != nil {
		event.Revision = &l.compile(&c.Spec).Revision
	}
	event.Matches = evaluate(event.Unevaluated(l.state))
	l.send(event)
}

// showObject stands in for package inventory, where each Component watches the objects with its own label.
func (l *leader) showObject(ref render.Ref, after *ownership.Object, writer string) {
	before := l.view[ref]
	if l.view[ref], l.surprises[ref] = after, writer == ""; holder(after) == "" {
		delete(l.view, ref)
	}
	for _, component := range componentNames {
		key, had, has := queue.Key{Component: component, Namespace: ref.Namespace}, holder(before) == component, holder(after) == component
		if (had || has) && l.watching[component] {
			l.send(core.ObjectsCounted{Key: key, Any: len(objectsOf(l.view, key)) > 0})
			l.showQuota(key, ref)
		}
		switch {
		case component == writer:
		case had && l.watching[component] && (!has || after.Marks != before.Marks || after.Terminating != before.Terminating):
			l.send(core.Drifted{Key: key, Drift: core.Damaged})
		case has && !had && l.watching[component]:
			l.send(core.Drifted{Key: key, Drift: core.Appeared})
		case slices.Contains(l.follows[key], ref) && (l.watching[holder(before)] || l.watching[holder(after)]):
			l.send(core.Drifted{Key: key, Drift: core.Touched})
		}
	}
}

func (l *leader) send(event core.Event) {
	if !l.dead {
		l.carryOut(l.state.Handle(l.now, event))
	}
}

// ask has no answer if the leader crashes meanwhile.
func ask[Answer any](l *leader, question core.Question[Answer]) (none Answer) {
	if l.dead {
		return none
	}
	answer, effects := core.Ask(l.state, l.now, question)
	if l.carryOut(effects); l.fault(1500) && !l.dead {
		l.crash()
	}
	if l.dead {
		return none
	}
	return answer
}

// carryOut may crash before any effect.
func (l *leader) carryOut(effects []core.Effect) {
	for _, effect := range effects {
		if l.fault(1500) {
			l.crash()
			return
		}
		switch e := effect.(type) {
		case core.Enqueue:
			l.enqueue(e.Key, e.Trigger, l.latency())
		case core.ScheduleStatus:
			l.scheduleStatus(e.Namespace, e.After)
		case core.TrailStatus:
			l.scheduleStatus(e.Key.Namespace, 10*l.latency())
		case core.ScheduleSync:
			l.scheduleSync(e.Component, map[bool]time.Duration{true: 20 * time.Millisecond, false: time.Second}[e.Now])
		case core.Timer:
			l.after(e.After, func() { l.send(e.Event) })
		case core.Reconfigure:
			l.watching[e.Name] = l.watching[e.Name] && e.Object != nil && !e.NewRights
			l.guarded[e.Name] = l.guarded[e.Name] && e.Object != nil
		case core.Log:
			l.note("log %s: %s %s", e.Key, e.Message, e.Error)
		case core.Sift:
			l.sift(e.Component)
		case core.Search:
			l.after(l.latency(), func() { ask(l, core.Searched{Restores: ask(l, core.SearchDue{})}) })
		case core.Forget, core.Notify, core.CountFailure, core.CountOnboarding:
		}
	}
}

// write makes a request, which may fail, land although it seems to fail, or land after its sender has crashed.
func (l *leader) write(request func() (change, error), then func(error)) {
	if l.dead {
		return
	}
	l.world.after(l.latency(), func() {
		var show change
		err := errUnavailable
		if !l.fault(25) {
			show, err = request()
		}
		if err == nil && l.fault(40) {
			show, err = nil, errUnavailable
		}
		if show != nil {
			l.writing[l.lastWritten] = l.version
		}
		l.after(l.latency(), func() {
			if show != nil {
				show(l, true)
			}
			then(err)
		})
	})
}

// workLoop runs one piece of work at a time, at the earliest time asked for.
type workLoop struct {
	due  time.Time
	busy bool
}

func (l *leader) schedule(id string, delay time.Duration, work func(done func())) {
	loop, due := cmp.Or(l.loops[id], &workLoop{}), l.now.Add(delay)
	if l.loops[id] = loop; !loop.due.IsZero() && !loop.due.After(due) {
		return
	}
	loop.due = due
	l.after(delay, func() {
		if !loop.due.Equal(due) {
			return
		}
		if loop.due = (time.Time{}); loop.busy {
			l.schedule(id, 50*time.Millisecond, work)
			return
		}
		loop.busy = true
		work(func() { loop.busy = false })
	})
}

func (l *leader) scheduleStatus(name string, delay time.Duration) {
	l.schedule("status "+name, delay, func(done func()) {
		patch := ask(l, core.StatusDue{Namespace: name})
		if patch == nil {
			done()
			return
		}
		l.checkPatch(patch)
		l.write(func() (change, error) { return l.patchStatus(patch) }, func(err error) {
			if done(); err != nil {
				l.scheduleStatus(name, 250*time.Millisecond)
			} else {
				l.send(core.StatusWritten{Patch: patch})
			}
		})
	})
}

// update stores the answer, if there is one.
func (l *leader) update(question core.Question[*core.ComponentUpdate], then func(error)) {
	update := ask(l, question)
	if found, isSync := question.(core.Inspected); isSync && !l.dead && l.state.Component(found.Object.Name) != nil {
		l.checkOutdated(cmp.Or(update, &core.ComponentUpdate{Changed: l.state.Component(found.Object.Name)}).Changed)
	}
	if update == nil {
		then(nil)
		return
	}
	l.write(func() (change, error) { return l.updateComponent(update) }, func(err error) {
		if errors.Is(err, errConflict) {
			l.after(100*time.Millisecond, func() { l.update(question, then) })
		} else {
			then(err)
		}
	})
}

func (l *leader) scheduleSync(name string, delay time.Duration) {
	l.schedule("sync "+name, delay, func(done func()) {
		step := func(question core.Question[*core.ComponentUpdate], next func()) {
			l.update(question, func(err error) {
				if err == nil {
					next()
					return
				}
				done()
				l.scheduleSync(name, 250*time.Millisecond)
			})
		}
		step(core.MetadataDue{Component: name}, func() {
			inspect := ask(l, core.SyncDue{Component: name})
			ok := inspect != nil
			// The finalizer just written may have been that of an earlier Component of the name.
			if l.guarded[name] = ok && (len(inspect.Object.Finalizers) > 0 || l.guarded[name]); !ok {
				done()
				return
			}
			step(l.inspect(inspect), func() {
				if next := ask(l, core.Synced{Component: name}); next.After > 0 {
					l.scheduleSync(name, next.After)
				}
				step(core.MetadataDue{Component: name}, done)
			})
		})
	})
}

func (l *leader) inspect(inspect *core.Inspect) core.Inspected {
	l.stored[inspect.Object.Name] = inspect.Revisions
	l.watchObjects(inspect.Object.Name)
	return core.Inspected{Object: inspect.Object}
}

func (l *leader) watchObjects(component string) {
	if l.watching[component] {
		return
	}
	l.watching[component] = true
	for _, ref := range sortedRefs(l.view) {
		if key := (queue.Key{Component: component, Namespace: ref.Namespace}); holder(l.view[ref]) == component {
			l.send(core.ObjectsCounted{Key: key, Any: true})
			l.showQuota(key, ref)
			l.send(core.Drifted{Key: key, Drift: core.Appeared})
		}
	}
}

func (l *leader) sweep() {
	l.send(core.Tick{})
	swept, messages := core.Swept{Began: l.now, InStream: map[queue.Key]bool{}}, maps.Clone(l.stream)
	for key := range messages {
		swept.InStream[key] = true
	}
	l.after(l.latency(), func() {
		swept.InProcess = maps.Clone(l.outbox)
		maps.Copy(swept.InProcess, l.running)
		outcome := ask(l, swept)
		for _, key := range outcome.Republished {
			// A new leader leaves a subscriber's parts to its first sweep.
			if !l.lost[key] && !l.state.Component(key.Component).Spec.External {
				l.breaks("%s has waited for the sweep, though no message of its was lost", key)
			}
		}
		for _, key := range outcome.Withdraw {
			l.after(l.latency(), func() { l.ack(messages[key]) })
		}
	})
	l.after(30*time.Second, l.sweep)
}
