package webhook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// catalog is each replica's compiled copy of the Components. It leaves out an
// invalid one, whose parts the provisioner fails.
type catalog struct {
	live   client.Reader
	synced func() bool

	mu     sync.RWMutex
	byName map[string]*render.Component
}

func newCatalog(ctx context.Context, mgr manager.Manager) (*catalog, error) {
	c := &catalog{live: mgr.GetAPIReader(), byName: map[string]*render.Component{}}
	informer, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.Component{})
	if err != nil {
		return nil, fmt.Errorf("watch Components: %w", err)
	}
	registration, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(object any) { c.store(object, false) },
		UpdateFunc: func(_, object any) { c.store(object, false) },
		DeleteFunc: func(object any) { c.store(object, true) },
	})
	if err != nil {
		return nil, fmt.Errorf("watch Components: %w", err)
	}
	c.synced = registration.HasSynced
	return c, nil
}

func (c *catalog) ready(*http.Request) error {
	if !c.synced() {
		return errors.New("the Components are not read yet")
	}
	return nil
}

func (c *catalog) store(object any, deleted bool) {
	if tombstone, ok := object.(cache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	component, ok := object.(*v1alpha1.Component)
	if !ok {
		return
	}
	var checked *render.Component
	if !deleted {
		checked = c.compiled(component)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byName[component.Name] = checked; checked == nil {
		delete(c.byName, component.Name)
	}
}

// compiled compiles a spec only once.
func (c *catalog) compiled(component *v1alpha1.Component) *render.Component {
	c.mu.RLock()
	known := c.byName[component.Name]
	c.mu.RUnlock()
	if known != nil && known.UID == component.UID && known.Generation == component.Generation {
		return known
	}
	if checked, errs := render.Load(component); len(errs) == 0 {
		return checked
	}
	return nil
}

// selecting returns the Components that select a namespace, by name.
func (c *catalog) selecting(ns *corev1.Namespace) []*render.Component {
	c.mu.RLock()
	all := slices.Collect(maps.Values(c.byName))
	c.mu.RUnlock()
	selected := slices.DeleteFunc(all, func(component *render.Component) bool {
		// With generateName there is no name to match yet, and a needless gate opens at once.
		mayMatch := ns.Name == "" && component.Selector.Matches(labels.Set(ns.Labels))
		return component.DeletionTimestamp != nil || (!mayMatch && !component.Selects(nsmeta.InputsOf(ns)))
	})
	slices.SortFunc(selected, func(a, b *render.Component) int { return cmp.Compare(a.Name, b.Name) })
	return selected
}

// dependents returns a warning for each Component that stays, and depends on one.
func (c *catalog) dependents(name string) (warnings []string) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	for _, other := range c.byName {
		if other.DeletionTimestamp == nil && slices.Contains(other.Spec.DependsOn, name) {
			warnings = append(warnings, "Component "+other.Name+" depends on it, and is not Ready without it")
		}
	}
	slices.Sort(warnings)
	return warnings
}

// current reads the Components from the API server, since one `kubectl apply` outruns the watch.
func (c *catalog) current(ctx context.Context) (map[string]*render.Component, error) {
	var list v1alpha1.ComponentList
	if err := c.live.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list Components: %w", err)
	}
	all := map[string]*render.Component{}
	for i := range list.Items {
		if checked := c.compiled(&list.Items[i]); checked != nil {
			all[checked.Name] = checked
		}
	}
	return all, nil
}
