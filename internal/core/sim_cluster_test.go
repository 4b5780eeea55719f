package core_test

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/ownership"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const optIn = "opted-in"

var (
	errConflict    = errors.New("the object has been modified")
	errUnavailable = cause.New(v1alpha1.ReasonAPIUnavailable, errors.New("the server is unavailable"))
)

// cluster is what the API server stores. A stored object is never changed, only replaced.
type cluster struct {
	version int
	// lastWritten is the kind and the name of what has that version.
	lastWritten [2]string
	namespaces  map[string]*corev1.Namespace
	components  map[string]*v1alpha1.Component
	records     map[queue.Key][]core.Record
	objects     map[render.Ref]*ownership.Object
	// teams holds the object that each namespace looks up.
	teams map[string]team
	// stored are the IDs of each Component's ControllerRevisions, and compiled every revision there has been.
	stored   map[string][]string
	compiled map[string]*revision
}

// revision has in place of manifests a word for what they do.
type revision struct {
	nsmeta.Revision
	content       string
	hook, looksUp bool
	// variable is the name of its one variable, if it has one. With a lookup, that holds an exception until it has expired.
	variable string
	// common are the resources that any Component may have. ReadyWhen holds the name of each, and When its content.
	common []v1alpha1.Resource
}

// The contents that do more than make objects.
const (
	fails   = "fails"
	nothing = "nothing"
	// labelling also patches the Namespace with a label named after the Component.
	labelling = "labelling"
	// initial also keeps a record that owes no removal.
	initial = "initial"
)

// The expressions of spec.match. Both hold for the gold tier.
const goldTier, failsWithoutTier = "gold", "strict"

func evaluate(matches []nsmeta.Match) []nsmeta.Match {
	for i, m := range matches {
		tier := m.Namespace.Labels["tier"]
		if matches[i].Holds = tier == "gold"; m.Expression == failsWithoutTier && tier == "" {
			matches[i].Err = cause.New(v1alpha1.ReasonRenderFailed, errors.New("no such key: tier"))
		}
	}
	return matches
}

func newCluster() cluster {
	return cluster{
		namespaces: map[string]*corev1.Namespace{}, components: map[string]*v1alpha1.Component{}, records: map[queue.Key][]core.Record{},
		objects: map[render.Ref]*ownership.Object{}, teams: map[string]team{}, stored: map[string][]string{}, compiled: map[string]*revision{},
	}
}

func (w *world) compile(spec *v1alpha1.ComponentSpec) *revision {
	content := spec.Resources[0].ReadyWhen
	text := []byte(content)
	for _, r := range spec.Resources[1:] {
		text = fmt.Append(text, " ", r.ReadyWhen, r.When, r.Adopt, r.Protect, r.Prune == nil)
	}
	var variable string
	for _, v := range spec.Variables {
		variable = v.Name
	}
	id := nsmeta.Digest(fmt.Append(text, variable, spec.DependsOn, spec.External, len(spec.Hooks), len(spec.Parameters), len(spec.Lookups), spec.Budget != nil))[:6]
	if w.compiled[id] == nil {
		r := &revision{nsmeta.Revision{ID: id, DependsOn: spec.DependsOn, External: spec.External, ReadsLabels: spec.External}, content, len(spec.Hooks) > 0, len(spec.Lookups) > 0, variable, spec.Resources[1:]}
		r.Budgeted = spec.Budget != nil
		r.ReadsData, r.ReadsLabels = (r.looksUp && !spec.External) || r.Budgeted, r.ReadsLabels || r.Budgeted
		for _, parameter := range spec.Parameters {
			r.Parameters = append(r.Parameters, nsmeta.Parameter{Parameter: parameter})
		}
		w.compiled[id] = r
	}
	return w.compiled[id]
}

// change shows a leader one write: through its watch, or as the answer to its own request.
type change func(l *leader, own bool)

// changed tells the leader's watch of a kind, which lags but keeps its order.
func (w *world) changed(kind, name string, show change) change {
	w.version++
	version, id := w.version, [2]string{kind, name}
	once := func(l *leader, own bool) {
		if version > l.seen[id] {
			l.seen[id] = version
			show(l, own)
		}
	}
	if l := w.leader; l != nil {
		l.watchLag[kind] = max(l.watchLag[kind], w.now.Sub(epoch)+w.latency()) + 1
		l.after(l.watchLag[kind]-w.now.Sub(epoch), func() { once(l, l.writing[id] == version) })
	}
	w.lastWritten = id
	return once
}

func (w *world) putNamespace(name string, ns *corev1.Namespace) change {
	w.noteUnwanted()
	defer w.noteWanted()
	if w.namespaces[name] = ns; ns == nil {
		delete(w.namespaces, name)
	} else {
		ns.ResourceVersion = strconv.Itoa(w.version + 1)
	}
	return w.changed("Namespace", name, func(l *leader, _ bool) { l.showNamespace(name, ns) })
}

func (w *world) editNamespace(name string, edit func(*corev1.Namespace)) change {
	ns := w.namespaces[name].DeepCopy()
	edit(ns)
	return w.putNamespace(name, ns)
}

func (w *world) patchStatus(patch *core.NamespacePatch) (change, error) {
	before := w.namespaces[patch.Stored.Name]
	if before == nil || before.ResourceVersion != patch.Stored.ResourceVersion {
		return nil, errConflict
	}
	merge := func(into map[string]string, changes map[string]*string) {
		for key, value := range changes {
			if delete(into, key); value != nil {
				into[key] = *value
			}
		}
	}
	return w.editNamespace(before.Name, func(ns *corev1.Namespace) {
		merge(ns.Labels, patch.Labels)
		merge(ns.Annotations, patch.Annotations)
		ns.Status.Conditions = patch.Conditions
		w.checkStatus(before, ns)
	}), nil
}

func (w *world) putComponent(c *v1alpha1.Component) change {
	w.noteUnwanted()
	defer w.noteWanted()
	name := c.Name
	c.ResourceVersion = strconv.Itoa(w.version + 1)
	if w.components[name] = c; c.DeletionTimestamp != nil && len(c.Finalizers) == 0 {
		delete(w.components, name)
		c = nil
	}
	return w.changed("Component", name, func(l *leader, own bool) { l.showComponent(name, c, own) })
}

func (w *world) updateComponent(update *core.ComponentUpdate) (change, error) {
	if stored := w.components[update.Stored.Name]; stored == nil || stored.ResourceVersion != update.Stored.ResourceVersion {
		return nil, errConflict
	}
	changed := *update.Changed
	if status := &changed.Status; w.tracing && update.Status {
		var reasons []string
		for _, condition := range status.Conditions {
			reasons = append(reasons, condition.Reason)
		}
		w.note("status of Component %s: %v %v, recent removals %v", changed.Name, reasons, status.Namespaces, status.RecentRemovals)
	}
	return w.putComponent(&changed), nil
}

// putRecord replaces the record of a UID. One that holds nothing is deleted.
func (w *world) putRecord(key queue.Key, record core.Record) change {
	records := slices.DeleteFunc(slices.Clone(w.records[key]), func(r core.Record) bool { return r.UID == record.UID })
	if record.OwesRemoval || record.Requesters != nil || !record.Claim.IsZero() {
		records = append(records, record)
	}
	if w.records[key] = records; len(records) == 0 {
		delete(w.records, key)
	}
	return w.changed("Record", key.String(), func(l *leader, own bool) {
		l.records[key] = records
		l.send(core.RecordsChanged{Key: key, Records: records, Own: own})
	})
}

// putObject deletes the object for nil. The writer is the Component that writes it, if one does.
func (w *world) putObject(ref render.Ref, object *ownership.Object, writer string) change {
	if w.objects[ref] = object; object == nil {
		delete(w.objects, ref)
	}
	if w.tracing {
		w.note("%s is now %s", ref, regexp.MustCompile(`\w+:(false|0|0x\w+|<nil>)?( |\b}|$)`).ReplaceAllString(fmt.Sprintf("%+v", object), ""))
	}
	return w.changed("Object", ref.Key(), func(l *leader, own bool) { l.showObject(ref, object, map[bool]string{true: writer}[own]) })
}

// deleted returns what a deletion leaves of an object.
func deleted(object ownership.Object) *ownership.Object {
	if object.Terminating = true; !object.Finalizers {
		return nil
	}
	return &object
}
