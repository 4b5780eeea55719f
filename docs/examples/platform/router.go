package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
)

// router keeps a table from /namespace/service to the address of each function's Service.
type router struct {
	mu     sync.RWMutex
	routes map[string]string
}

func addRouter(p *platform) error {
	r := &router{routes: map[string]string{}}
	services, err := informers.New(p.client, &corev1.Service{}, informers.Options[*corev1.Service]{
		LabelSelector: functionLabel, Logger: p.log,
		OnAdd:    r.set,
		OnUpdate: func(_, service *corev1.Service) { r.set(service) },
		OnDelete: r.unset, // also for each Service of a namespace that leaves
	})
	if err != nil {
		return err
	}
	// It has made nothing in the namespace, so there is nothing to remove.
	watch := provisioner.SubscriberFuncs{AddFunc: func(ctx context.Context, _ provisioner.Namespace) error {
		return provisioner.Attach(ctx, services)
	}}
	return errors.Join(p.subscribe("router", watch, provisioner.TrackOnly), p.serveJSON("/routes", func() any { return r.table() }))
}

func pathOf(service *corev1.Service) string { return "/" + service.Namespace + "/" + service.Name }

func (r *router) set(service *corev1.Service) {
	port := int32(80)
	if len(service.Spec.Ports) > 0 {
		port = service.Spec.Ports[0].Port
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.routes[pathOf(service)] = fmt.Sprintf("%s.%s.svc:%d", service.Name, service.Namespace, port)
}

func (r *router) unset(service *corev1.Service) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.routes, pathOf(service))
}

func (r *router) table() map[string]string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	return maps.Clone(r.routes)
}
