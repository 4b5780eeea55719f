package fleet

import (
	"context"
	"iter"
	"maps"
	"reflect"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/cause"
	"github.com/nsonboard/nsonboard/internal/metrics"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/removals"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
	"github.com/nsonboard/nsonboard/provisioner/internal/dispatch"
	"github.com/nsonboard/nsonboard/provisioner/internal/feed"
	"github.com/nsonboard/nsonboard/provisioner/internal/inventory"
	"github.com/nsonboard/nsonboard/provisioner/internal/mirror"
	"github.com/nsonboard/nsonboard/provisioner/internal/worker"
)

// runDeadline bounds a whole run. Each request and each hook has a much shorter limit of its own.
const runDeadline = 10 * time.Minute

// component is one Component at work. The Fleet's mutex guards its fields.
type component struct {
	*Fleet
	name                 string
	log                  *zap.Logger
	stop, restartDurable context.CancelFunc

	feed       *feed.Feed
	dispatcher *dispatch.Dispatcher
	// changed asks for a sync soon, and edited for one now.
	changed, edited signal
	// updating serialises the writes of the object.
	updating sync.Mutex

	object *v1alpha1.Component
	// checked is nil, and invalid says why, if the spec got past admission with a fault.
	checked  *render.Component
	invalid  error
	selector labels.Selector
	cyclic   bool
	// guardsPods is set if it has holdPods, or one that has depends on it.
	guardsPods bool
	gatePolicy gatePolicy
	worker     *worker.Worker
	// seesAll is set while the worker's watches are known to show every object.
	seesAll                bool
	durableErr, publishErr error
	// settledAt is when the last of its runs ended.
	settledAt time.Time

	staged
	guard *removals.Guard
	// heldBack is set while some part may wait for the guard.
	heldBack bool
	// emptying holds the namespaces that stay, and whose next run renders nothing.
	emptying map[string]struct{}
}

func (f *Fleet) mirrorComponents() *mirror.Mirror[v1alpha1.Component] {
	return mirror.New(mirror.Config[v1alpha1.Component]{
		Source: mirror.FromList(f.Components, &v1alpha1.ComponentList{}, ""),
		Trim: func(object metav1.Object) *v1alpha1.Component {
			c, _ := object.(*v1alpha1.Component)
			return c
		},
		Changed: f.componentChanged,
		Health:  mirror.LogErrors(f.Log, "Components"),
	})
}

func (f *Fleet) componentChanged(change mirror.Change[v1alpha1.Component]) {
	name, object := change.Key.Name, change.New
	// Deleting a Component that has a finalizer counts as an edit: it moves the generation too.
	edited := object == nil || change.Old == nil || change.Old.UID != object.UID || change.Old.Generation != object.Generation
	var checked *render.Component
	var invalid error
	if edited && object != nil {
		checked, invalid = check(object)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	c := f.components[name]
	if c != nil && (object == nil || object.UID != c.object.UID) {
		f.drop(c)
		c = nil
	}
	approved := false
	switch {
	case object == nil:
	case c == nil:
		c = f.newComponent(object)
		c.configure(object, checked, invalid)
		if f.launch != nil {
			f.launch(c)
		}
	case edited:
		c.configure(object, checked, invalid)
	default:
		approved = object.Annotations[v1alpha1.AnnotationApproveRemovals] != c.object.Annotations[v1alpha1.AnnotationApproveRemovals]
		c.object = object
		c.guard.Configure(object, false)
	}
	if c != nil && (edited || !change.Own) {
		c.edited.send()
	}
	if edited || approved {
		f.order()
		if f.launch != nil {
			f.reconsiderAll()
		}
	}
}

func check(object *v1alpha1.Component) (*render.Component, error) {
	checked, errs := render.Check(object)
	if len(errs) > 0 {
		return nil, cause.New(cause.InvalidComponent, errs.ToAggregate())
	}
	return checked, nil
}

func (f *Fleet) newComponent(object *v1alpha1.Component) *component {
	c := &component{
		Fleet: f, name: object.Name, log: f.Log.With(zap.String("component", object.Name)),
		stop: func() {}, restartDurable: func() {},
		feed: feed.New(), changed: newSignal(), edited: newSignal(), staged: newStaged(object),
		guard: removals.NewGuard(&object.Status), emptying: map[string]struct{}{},
	}
	c.dispatcher = dispatch.New(dispatch.Config{Early: c.early, Handle: c.handle, Settled: c.settled, Deadline: runDeadline, Log: c.log})
	f.components[c.name] = c
	return c
}

func (f *Fleet) drop(c *component) {
	c.stop()
	delete(f.components, c.name)
	metrics.ForgetComponent(c.name)
	f.sweepNow.send() // which removes the durable
}

// configure takes in a new spec.
func (c *component) configure(object *v1alpha1.Component, checked *render.Component, invalid error) {
	old := c.object
	c.object, c.checked, c.invalid, c.selector = object, checked, invalid, nil
	if selector, err := render.Selector(object.Spec.NamespaceSelector); err == nil { // invalid tells of the error
		c.selector = selector
	}
	c.guard.Configure(object, true)
	c.takeRevision()

	spec := &object.Spec
	newRights := old == nil || old.Spec.WatchScope != spec.WatchScope || !reflect.DeepEqual(old.Spec.ServiceAccountRef, spec.ServiceAccountRef)
	if newRights {
		c.replaceWorker()
	}
	if old != nil && old.Spec.External != spec.External {
		c.restartDurable()
	}
	if old != nil && (newRights || old.Spec.RemovalPolicy != spec.RemovalPolicy) {
		for p := range c.parts() {
			p.stale = true
			c.account(p, p.goal)
			p.request(why{feed.Fleet, queue.TriggerComponent})
		}
	}
}

func (c *component) replaceWorker() {
	if c.worker != nil {
		go c.worker.Inventory.Close() // its watches call back, and need the mutex to end
	}
	spec := &c.object.Spec
	c.seesAll = false
	c.worker = worker.New(inventory.New(inventory.Config{
		Component: c.name, Client: c.Objects.As(spec.ServiceAccountRef),
		PerNamespace: spec.WatchScope == v1alpha1.WatchNamespace, Relist: c.CheckInterval,
		Alarm: c.alarm, Health: c.watchHealth,
	}), view{c}, c.records, c.hooks)
}

// order sorts the components by name, and each after its dependencies.
func (f *Fleet) order() {
	f.ordered = f.ordered[:0]
	visited := map[string]bool{}
	var visit func(name string, path []string)
	visit = func(name string, path []string) {
		if at := slices.Index(path, name); at >= 0 {
			for _, member := range path[at:] {
				f.components[member].cyclic = true
			}
		}
		c := f.components[name]
		if c == nil || visited[name] {
			return
		}
		visited[name], c.cyclic, c.guardsPods = true, false, c.object.Spec.HoldPods
		for _, dependency := range c.object.Spec.DependsOn {
			visit(dependency, append(path, name))
		}
		f.ordered = append(f.ordered, c)
		c.changed.send()
	}
	for _, name := range slices.Sorted(maps.Keys(f.components)) {
		visit(name, nil)
	}
	for _, c := range slices.Backward(f.ordered) {
		for _, name := range c.object.Spec.DependsOn {
			if dependency := f.components[name]; dependency != nil && c.guardsPods {
				dependency.guardsPods = true
			}
		}
	}
}

func (c *component) external() bool { return c.object.Spec.External }

func (c *component) orphans() bool { return c.object.Spec.RemovalPolicy == v1alpha1.RemovalOrphan }

func (c *component) partIn(namespace string) *part {
	if ns := c.namespaces[namespace]; ns != nil {
		if p := ns.part(c.name); p != nil && p.component == c {
			return p
		}
	}
	return nil
}

func (c *component) parts() iter.Seq[*part] {
	return func(yield func(*part) bool) {
		for _, ns := range c.namespaces {
			if p := ns.part(c.name); p != nil && p.component == c && !yield(p) {
				return
			}
		}
	}
}
