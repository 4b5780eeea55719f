package main

import (
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/metadata/metadatainformer"
	"k8s.io/client-go/tools/cache"

	"github.com/nsonboard/nsonboard/test/harness"
)

var components = schema.GroupVersionResource{Group: "nsonboard.dev", Version: "v1alpha1", Resource: "components"}

// tenant is what the watches have shown of one namespace.
type tenant struct {
	name string
	uid  types.UID
	// asked is when the create request was sent.
	asked time.Time
	// complete, onboarded and failed close at the time beside them.
	complete, onboarded, failed       chan struct{}
	completeAt, onboardedAt, failedAt time.Time
	objects                           int
}

// observer watches the cluster as any client might. It serves the floor and nsonboard alike.
type observer struct {
	mu      sync.Mutex
	tenants map[string]*tenant
	// changes counts updates and deletions by resource, and changedAt is the time of the last.
	changes   map[string]int
	changedAt map[string]time.Time
}

func (r *rig) watch(what string, informer cache.SharedIndexInformer, handler cache.ResourceEventHandler) error {
	_, err := informer.AddEventHandler(handler)
	go informer.RunWithContext(r.lifetime)
	if err == nil && !cache.WaitForCacheSync(r.lifetime.Done(), informer.HasSynced) {
		err = r.lifetime.Err()
	}
	if err != nil {
		return fmt.Errorf("watch %s: %w", what, err)
	}
	return nil
}

func (r *rig) observe() error {
	o := &observer{tenants: map[string]*tenant{}, changes: map[string]int{}, changedAt: map[string]time.Time{}}
	r.observer = o
	client, err := metadata.NewForConfig(r.Admin.Config)
	if err != nil {
		return err
	}
	watch := func(resource string, informer cache.SharedIndexInformer, added func(any)) error {
		return r.watch(resource, informer, cache.ResourceEventHandlerFuncs{
			AddFunc:    added,
			UpdateFunc: func(old, object any) { o.updated(resource, old, object) },
			DeleteFunc: func(any) { o.changed(resource) },
		})
	}
	factory := metadatainformer.NewSharedInformerFactory(client, 0)
	for _, resource := range append([]schema.GroupVersionResource{components, secrets}, workloadResources...) {
		if err := watch(resource.Resource, factory.ForResource(resource).Informer(), o.objectAdded); err != nil {
			return err
		}
	}
	return watch("namespaces", informers.NewSharedInformerFactory(r.kube, 0).Core().V1().Namespaces().Informer(), o.namespaceSeen)
}

// expect starts the clock for a namespace that is about to be created.
func (o *observer) expect(name string) *tenant {
	t := &tenant{name: name, complete: make(chan struct{}), onboarded: make(chan struct{}), failed: make(chan struct{})}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.tenants[name], t.asked = t, time.Now()
	return t
}

func (o *observer) objectAdded(item any) {
	object, ok := item.(metav1.Object)
	if !ok || !inWorkload(object.GetName()) {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if t := o.tenants[object.GetNamespace()]; t != nil {
		t.objects++
		reach(t.objects == workloadSize, &t.completeAt, t.complete)
	}
}

func (o *observer) namespaceSeen(item any) {
	ns, ok := item.(*corev1.Namespace)
	if !ok {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if t := o.tenants[ns.Name]; t != nil {
		reach(harness.Condition(ns, "Onboarded").Status == corev1.ConditionTrue, &t.onboardedAt, t.onboarded)
		reach(ns.Labels[harness.PhaseLabel] == harness.Failed, &t.failedAt, t.failed)
	}
}

func reach(reached bool, at *time.Time, done chan struct{}) {
	if reached && at.IsZero() {
		*at = time.Now()
		close(done)
	}
}

// updated leaves out what only a fresh list has brought again.
func (o *observer) updated(resource string, old, item any) {
	before, _ := old.(metav1.Object)
	if after, ok := item.(metav1.Object); ok && after.GetResourceVersion() != before.GetResourceVersion() {
		o.changed(resource)
		o.namespaceSeen(item)
	}
}

func (o *observer) changed(resource string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.changes[resource]++
	o.changedAt[resource] = time.Now()
}

// changesOf counts the changes of one resource or, for "", of all.
func (o *observer) changesOf(resource string) (count int, last time.Time) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for name, n := range o.changes {
		if resource == "" || name == resource {
			count += n
		}
	}
	return count, o.changedAt[resource]
}
