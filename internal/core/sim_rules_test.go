package core_test

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// history is what the rules remember.
type history struct {
	// done holds each part and hash for which work has succeeded.
	done sets.Set[string]
	// unwantedAt is when a namespace was last seen not to be a Component's.
	unwantedAt map[queue.Key]time.Time
	// emptied holds the parts that were removed from a namespace that is still there.
	emptied sets.Set[queue.Key]
	// wantedSince holds, for each object, since when the latest spec of each Component has rendered it.
	wantedSince map[render.Ref]map[string]time.Time
	// moving and mistyped are set in a seed that has nothing going on but a handover, or a mistyped lookup.
	approved, moving, mistyped bool
	// canaries holds the namespaces that a bad edit has reached, in a seed that has nothing else going on.
	canaries sets.Set[string]
	// mayLeave holds the Components that may leave things behind: they have had the policy Orphan, or have changed sides.
	mayLeave sets.Set[string]
}

func newHistory() history {
	return history{done: sets.New[string](), unwantedAt: map[queue.Key]time.Time{}, emptied: sets.New[queue.Key](), mayLeave: sets.New[string]()}
}

// selects shares no code with the core.
func selects(c *v1alpha1.Component, ns *corev1.Namespace) bool {
	if c == nil || ns == nil || c.DeletionTimestamp != nil || ns.DeletionTimestamp != nil || ns.Labels[optIn] == "" {
		return false
	}
	if tier := ns.Labels["tier"]; c.Spec.Match != "" && tier != "gold" && (tier != "" || c.Spec.Match == goldTier) {
		return false
	}
	selector := c.Spec.NamespaceSelector
	return selector == nil || (ns.Labels[selector.MatchExpressions[0].Key] != "") == (selector.MatchExpressions[0].Operator == "Exists")
}

func (w *world) wanted(key queue.Key) bool {
	return selects(w.components[key.Component], w.namespaces[key.Namespace])
}

func (w *world) noteUnwanted() {
	for _, component := range componentNames {
		for _, namespace := range namespaceNames {
			if key := (queue.Key{Component: component, Namespace: namespace}); !w.wanted(key) {
				w.unwantedAt[key] = w.now
			}
		}
	}
}

// noteWanted follows each change of what the Components render.
func (w *world) noteWanted() {
	before := w.wantedSince
	w.wantedSince = map[render.Ref]map[string]time.Time{}
	for _, name := range namespaceNames {
		for component, c := range w.components {
			if !selects(c, w.namespaces[name]) {
				continue
			}
			objects, _ := w.compile(&c.Spec).render(component, nsmeta.InputsOf(w.namespaces[name]), w.teams[name].at(w.now))
			for ref := range objects {
				if w.wantedSince[ref] == nil {
					w.wantedSince[ref] = map[string]time.Time{}
				}
				w.wantedSince[ref][component] = cmp.Or(before[ref][component], w.now)
			}
		}
	}
}

// checkDeletion: no object that some part wants is deleted, unless the leader could not yet have known. A run of its own may be older still.
func (w *world) checkDeletion(job core.Job, ref render.Ref) {
	for _, component := range componentNames {
		patience := map[bool]time.Duration{false: 4100 * time.Millisecond, true: 30 * time.Second}[component == job.Key.Component]
		if since, wanted := w.wantedSince[ref][component]; wanted && w.now.Sub(since) > patience {
			w.breaks("%s deletes %s, which Component %s wants", job.Key, ref, component)
		}
	}
	switch {
	case w.moving && ref.Name != job.Key.Component:
		w.breaks("%s was to be handed over, and is deleted", ref)
	case w.mistyped:
		w.breaks("a change of data that costs every namespace an object has deleted %s", ref)
	case job.Remove:
		w.checkRemoval(job.Key, job.Namespace.UID)
	}
}

// checkNothingExtra: no Active part has an object that it doesn't render.
func (w *world) checkNothingExtra(key queue.Key, has []render.Ref, revision *revision, ns nsmeta.Inputs, t team) {
	rendered, _ := revision.render(key.Component, ns, t)
	for _, ref := range has {
		if rendered[ref] == nil && !revision.External {
			w.breaks("%s says Active, and has %s, which it does not render", key, ref)
		}
	}
}

func (w *world) succeeded(key queue.Key, hash string) {
	w.done.Insert(key.String() + hash)
	w.emptied.Delete(key)
}

// checkPatch: a part says Active only for the namespace's inputs of today, unless it is kept as it is.
func (l *leader) checkPatch(patch *core.NamespacePatch) {
	for _, c := range patch.Conditions {
		component, isPart := strings.CutPrefix(string(c.Type), v1alpha1.ConditionPartPrefix)
		job := cmp.Or(l.state.Neighbour(queue.Key{Component: component, Namespace: patch.Stored.Name}).Now, &core.Job{})
		if revision := l.compiled[job.RevisionID]; isPart && c.Status == corev1.ConditionTrue && revision != nil {
			if hash := revision.Hash(job.Namespace).String(); !l.done.Has(job.Key.String() + hash) {
				l.breaks("%s says Active, and no work has succeeded for %s", job.Key, hash)
			}
			// A new leader has yet to find out, and so has one that has just been told of an object. A change of input shows elsewhere.
			if job.Now = l.now; l.finished[job.Key] && (!revision.looksUp || (!l.running[job.Key] && l.rendered[job.Key] == l.rendering(*job).Digest)) {
				has := slices.DeleteFunc(objectsOf(l.view, job.Key), func(ref render.Ref) bool { return l.surprises[ref] || l.objects[ref] != l.view[ref] })
				l.checkNothingExtra(job.Key, has, revision, job.Namespace, l.teams[job.Key.Namespace].at(l.now))
			}
		}
	}
}

// calm reports whether no write can still be on its way that was decided behind a lagging watch.
func (w *world) calm() bool { return !w.faulty && w.now.Sub(w.faultsEnded) > 5*time.Second }

// checkStatus: a phase is no better than its parts, and a gate opens only for parts that are Active.
func (w *world) checkStatus(before, ns *corev1.Namespace) {
	phase := v1alpha1.Phase(ns.Labels[v1alpha1.LabelPhase])
	if w.tracing {
		w.note("status of %s: %s %v", ns.Name, phase, summary(ns))
	}
	opens := before.Labels[v1alpha1.LabelGate] == v1alpha1.GateClosed && ns.Labels[v1alpha1.LabelGate] == v1alpha1.GateOpen
	for _, part := range nsmeta.Parts(ns) {
		switch c := w.components[part.Component]; {
		case part.Reason == v1alpha1.ReasonPanic:
			w.breaks("%s: %s", ns.Name, part.Message)
		case w.moving && part.Reason == v1alpha1.ReasonConflict:
			w.breaks("a handover fails in %s: %s", ns.Name, part.Message)
		case phase == v1alpha1.PhaseActive && part.Phase != v1alpha1.PhaseActive:
			w.breaks("%s is Active, and its part %s is not", ns.Name, part.Component)
		case opens && !part.Provides() && part.Phase != v1alpha1.PhaseRemoving && selects(c, ns) && c.Spec.HoldPods && c.Status.ObservedGeneration == c.Generation && w.calm():
			w.breaks("the gate of %s opens before %s is Active", ns.Name, part.Component)
		}
	}
}

func summary(ns *corev1.Namespace) (parts []string) {
	for _, part := range nsmeta.Parts(ns) {
		parts = append(parts, part.Component+"="+part.Reason)
	}
	return parts
}

// checkRemoval: nothing is taken from a namespace that wants it, nor from more than the guard allows.
func (w *world) checkRemoval(key queue.Key, uid string) {
	if live := w.lookUp(key.Namespace); live.Gone || live.UID != uid {
		return
	}
	if w.wanted(key) && w.now.Sub(w.unwantedAt[key]) > time.Minute {
		w.breaks("%s is removed, and has long been wanted", key)
	}
	emptied := slices.DeleteFunc(w.emptied.Insert(key).UnsortedList(), func(other queue.Key) bool { return other.Component != key.Component })
	if !w.approved && len(emptied) > 10 {
		w.breaks("%d namespaces were emptied without an approval", len(emptied))
	}
}

func (w *world) checkCanary(namespace string) {
	if w.canaries != nil && len(w.canaries.Insert(namespace)) > 1 {
		w.breaks("a bad edit has got past its first wave, to %v", sets.List(w.canaries))
	}
}

// checkAtRest is for after the faults and before any mending: what is not done waits for something that people can see.
func (w *world) checkAtRest() {
	before := w.version
	if w.pass(30 * time.Second); w.version-before > 100*len(w.namespaces) {
		w.breaks("%d writes in half a minute, with nothing going on", w.version-before)
	}
	looping := w.version-before > 2
	for _, name := range slices.Sorted(maps.Keys(w.namespaces)) {
		waitsFor := map[string]string{}
		for _, part := range nsmeta.Parts(w.namespaces[name]) {
			if rest, ok := strings.CutPrefix(part.Message, "Waiting for Component "); ok {
				waitsFor[part.Component] = rest[:1]
			}
			if !looping {
				w.checkPartAtRest(w.namespaces[name], part)
			}
		}
		for _, c := range componentNames {
			if key := (queue.Key{Component: c, Namespace: name}); !looping && w.wanted(key) && w.components[c].Spec.Rollout == nil && nsmeta.PartOf(w.namespaces[name], c).Phase == "" {
				w.breaks("%s is wanted, and says nothing", key)
			}
			if next := waitsFor[c]; waitsFor[next] == c || waitsFor[waitsFor[next]] == c {
				w.breaks("the parts of %s wait for each other: %v", name, waitsFor)
			}
		}
	}
}

func (w *world) checkPartAtRest(ns *corev1.Namespace, part nsmeta.Part) {
	key := queue.Key{Component: part.Component, Namespace: ns.Name}
	kept := w.components[part.Component].Spec.Suspend || ns.Annotations[v1alpha1.AnnotationPaused] != ""
	switch w.checkValueAtRest(ns, part, kept); {
	case kept:
	case part.Message == "Its work is not done yet", part.Reason == v1alpha1.ReasonWaitingForSubscriber, part.Reason == v1alpha1.ReasonRemovalDelayed,
		w.moving && part.Reason == v1alpha1.ReasonLeftOver:
		w.breaks("%s is stuck: %s", key, part.Message)
	// Without its revision a part is kept as it is, with whatever a dead leader's run had made for the next one.
	case part.Phase == v1alpha1.PhaseActive && slices.Contains(w.stored[part.Component], part.Hash.Revision):
		w.checkNothingExtra(key, objectsOf(w.objects, key), w.compiled[part.Hash.Revision], nsmeta.InputsOf(ns), w.teams[ns.Name].at(w.now))
	}
}

// checkSettled: each namespace has just what the Components say, and nothing is left of the rest.
func (w *world) checkSettled() {
	for _, name := range slices.Sorted(maps.Keys(w.namespaces)) {
		ns := w.namespaces[name]
		if ns.Labels[optIn] == "" && core.Marked(ns) {
			w.breaks("%s has opted out, and still has marks: %v", name, summary(ns))
		}
		for _, component := range componentNames {
			w.checkPart(queue.Key{Component: component, Namespace: name})
		}
	}
	for _, name := range componentNames {
		if c := w.components[name]; c != nil && (c.DeletionTimestamp != nil || c.Status.ObservedGeneration != c.Generation) {
			w.breaks("Component %s has not settled: %v", name, c.Status.Conditions)
		}
	}
	var leaked []string
	for t := range w.served {
		// While a new namespace of the name waits for a dependency, the removal stays on record.
		owed := len(w.records[t.Key]) > 0 && nsmeta.PartOf(w.namespaces[t.Namespace], t.Component).Reason == v1alpha1.ReasonWaitingForDependency
		if !owed && !w.mayLeave.Has(t.Component) && (!w.wanted(t.Key) || w.lookUp(t.Namespace).UID != t.uid) {
			leaked = append(leaked, t.String()+" "+t.uid)
		}
	}
	if slices.Sort(leaked); len(leaked) > 0 {
		w.breaks("hooks or subscribers were never told of the removal of %v", leaked)
	}
}

func (w *world) checkPart(key queue.Key) {
	c, ns := w.components[key.Component], w.namespaces[key.Namespace]
	part, has := nsmeta.PartOf(ns, key.Component), objectsOf(w.objects, key)
	if !w.wanted(key) {
		if part.Phase != "" || (!w.mayLeave.Has(key.Component) && (len(has) > 0 || (c != nil && len(w.records[key]) > 0))) {
			w.breaks("%s is not wanted, and is left with the status %q, the objects %v and the records %v", key, part.Message, has, w.records[key])
		}
		return
	}
	for _, dependency := range c.Spec.DependsOn {
		if nsmeta.PartOf(ns, dependency).Phase != v1alpha1.PhaseActive && part.Reason == v1alpha1.ReasonWaitingForDependency {
			return
		}
	}
	revision := w.compile(&c.Spec)
	hash := revision.Hash(nsmeta.InputsOf(ns))
	if part.Phase != v1alpha1.PhaseActive || part.Hash != hash || (c.Spec.External && !w.served[tenancy{key, string(ns.UID)}]) {
		w.breaks("%s should be Active for %v; it says %q for %v", key, hash, part.Message, part.Hash)
	}
	w.checkNothingExtra(key, has, revision, nsmeta.InputsOf(ns), w.teams[ns.Name].at(w.now))
	rendered, _ := revision.render(key.Component, nsmeta.InputsOf(ns), w.teams[ns.Name].at(w.now))
	for _, ref := range sortedRefs(rendered) {
		if stored := w.objects[ref]; holder(stored) == "" || stored.Hash != rendered[ref].Hash {
			w.breaks("%s says Active, and %s is %+v", key, ref, stored)
		}
	}
}

// checkQuietRestart: a restart changes no object.
func (w *world) checkQuietRestart() {
	before := w.version
	w.crash()
	if w.pass(10 * time.Second); w.version != before {
		w.breaks("a restart wrote %v", w.lastWritten)
	}
}
