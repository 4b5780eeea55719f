package core_test

import (
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// team is a looked-up object.
type team struct {
	edits int
	// until is when its exception expires. Lapsed is what expired says of that.
	until  time.Time
	lapsed bool
}

func (t team) at(now time.Time) team {
	t.lapsed = !t.until.After(now)
	return t
}

func editMembers(t *team) { t.edits++ }

// editUnread changes a field that nothing reads.
func editUnread(*team) {}

func (w *world) editException(t *team) {
	t.until = w.now.Add(pick(w, w.upTo(time.Second), w.upTo(20*time.Second), time.Hour))
	w.after(t.until.Sub(w.now), w.noteWanted)
}

func (w *world) editTeam(namespace string, edit func(*team)) {
	t := w.teams[namespace]
	edit(&t)
	w.teams[namespace] = t
	w.noteWanted()
	w.note("EDIT the team of %s to %d, with an exception until %s", namespace, t.edits, t.until.Format("04:05.000"))
	w.changed("Team", namespace, func(l *leader, _ bool) {
		l.teams[namespace] = t
		for _, component := range componentNames {
			if l.reads[queue.Key{Component: component, Namespace: namespace}] {
				l.send(core.InputChanged{Component: component, Namespaces: []string{namespace}, Change: core.Change{Trigger: queue.TriggerLookup, Input: "its team"}})
			}
		}
	})
}

// rendering stands in for Worker.Sift.
func (l *leader) rendering(job core.Job) (found core.Rendering) {
	revision, t := l.compiled[job.RevisionID], l.teams[job.Key.Namespace].at(job.Now)
	if job.Kept && l.view[refOf(job.Key.Namespace, job.Key.Component)] == nil && !revision.External && revision.content != nothing {
		found.Missing = "its object"
	}
	if job.Remove || !revision.ReadsData {
		return found
	}
	objects, err := revision.render(job.Key.Component, job.Namespace, t)
	found.Digest, found.Failed, found.Ask = fmt.Sprint(err), err != nil, l.ask(job)
	found.Stale = err != nil || slices.ContainsFunc(objectsOf(l.view, job.Key), func(ref render.Ref) bool { return objects[ref] == nil })
	for _, ref := range sortedRefs(objects) {
		found.Digest += " " + ref.Name + "=" + objects[ref].Hash
		found.Stale = found.Stale || l.view[ref] == nil || l.view[ref].Hash != objects[ref].Hash
	}
	if found.Stale = found.Stale && job.Compare; revision.variable != "" && t.lapsed {
		found.Last = t.until
	} else if revision.variable != "" {
		found.Next = t.until
	}
	return found
}

func (l *leader) sift(component string) {
	l.sifting[component]++
	l.after(l.latency(), func() {
		l.schedule("sift "+component, 0, func(done func()) {
			found := core.Sifted{Component: component}
			asked := l.sifting[component]
			for _, job := range ask(l, core.SiftDue{Component: component}) {
				l.reads[job.Key], found.Found = true, append(found.Found, core.Rendered{Job: job, Rendering: l.rendering(job)})
			}
			l.after(l.latency(), func() {
				l.send(found)
				l.sifting[component] -= asked
				done()
			})
		})
	})
}

// checkOutdated: a part that is Active on an old input, as far as the leader can know, is in its Component's status.
func (l *leader) checkOutdated(c *v1alpha1.Component) {
	for _, key := range sortedKeys(l.rendered) {
		job := l.state.Neighbour(key).Now
		if key.Component != c.Name || job == nil || !job.Active || !job.Settled || job.RevisionID == "" || l.running[key] || l.sifting[c.Name] > 0 {
			continue
		}
		job.Now = l.now.Add(-time.Nanosecond) // an alarm may be due at this very moment
		if now := l.rendering(*job).Digest; now != "" && now != l.rendered[key] && !nsmeta.IsOutdated(c.Status.Outdated, key.Namespace) {
			l.breaks("%s is Active on %q, should have %q, and is not in status.outdated", key, l.rendered[key], now)
		}
	}
}

// checkValueAtRest: an Active part has today's inputs, unless it is kept as it is and its Component's status says so.
func (w *world) checkValueAtRest(ns *corev1.Namespace, part nsmeta.Part, kept bool) {
	revision, own := w.compiled[part.Hash.Revision], refOf(ns.Name, part.Component)
	if part.Phase != v1alpha1.PhaseActive || !slices.Contains(w.stored[part.Component], part.Hash.Revision) || !revision.ReadsData || revision.Hash(nsmeta.InputsOf(ns)) != part.Hash {
		return
	}
	objects, _ := revision.render(part.Component, nsmeta.InputsOf(ns), w.teams[ns.Name].at(w.now))
	listed := nsmeta.IsOutdated(w.components[part.Component].Status.Outdated, ns.Name)
	if objects[own] != nil && w.objects[own] != nil && w.objects[own].Hash != objects[own].Hash && w.wanted(queue.Key{Component: part.Component, Namespace: ns.Name}) && (!kept || !listed) {
		w.breaks("%s says Active on an old input, and nothing tells of it", own)
	}
}

// checkQuietInputs: a change that alters no rendering costs no write and no message.
func (w *world) checkQuietInputs() {
	names, before, published := slices.Sorted(maps.Keys(w.namespaces)), w.version, w.published
	for _, name := range names {
		w.editTeam(name, editUnread)
	}
	if w.pass(2 * time.Second); w.version != before+len(names) || w.published != published {
		w.breaks("a change of a field that nothing reads has led to a message or a write, lastly of %v", w.lastWritten)
	}
}
