package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.uber.org/zap"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/nsonboard/nsonboard/provisioner"
	"github.com/nsonboard/nsonboard/provisioner/informers"
)

const (
	// functionLabel marks the pods and Services of functions.
	functionLabel = "platform.example.com/function"
	// lastUsedAnnotation is when a pod last served a request, in RFC 3339.
	lastUsedAnnotation = "platform.example.com/last-used"
	reapInterval       = time.Second
)

var fetcher = provisioner.ServiceAccount{Name: "fetcher", Bindings: []provisioner.Binding{{ClusterRole: "platform-fetcher"}}}

// executor gives each namespace the account that functions run as, and deletes their idle pods.
type executor struct {
	*platform
	pods *informers.Informer[*corev1.Pod]
}

func addExecutor(p *platform) error {
	pods, err := informers.New(p.client, &corev1.Pod{}, informers.Options[*corev1.Pod]{LabelSelector: functionLabel, Logger: p.log})
	if err != nil {
		return err
	}
	e := &executor{platform: p, pods: pods}
	return errors.Join(p.subscribe("executor", e, provisioner.DispatchRemove), p.manager.Add(manager.RunnableFunc(e.reapEvery)))
}

func (e *executor) Add(ctx context.Context, ns provisioner.Namespace) error {
	if err := provisioner.EnsureServiceAccount(ctx, e.client, ns, fetcher); err != nil {
		return err
	}
	return provisioner.Attach(ctx, e.pods)
}

func (e *executor) Resync(ctx context.Context, ns provisioner.Namespace) error { return e.Add(ctx, ns) }

func (e *executor) Remove(ctx context.Context, ns provisioner.Namespace) error {
	return provisioner.DeleteServiceAccount(ctx, e.client, ns, fetcher)
}

func (e *executor) reapEvery(ctx context.Context) error {
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		for _, ns := range e.provisioner.Resolver().Snapshot() {
			if err := e.reap(ctx, ns.Name); err != nil && !errors.Is(err, informers.ErrNotWatched) {
				e.log.Warn("Cannot delete idle pods", zap.String("namespace", ns.Name), zap.Error(err))
			}
		}
	}, reapInterval)
	return nil
}

func (e *executor) reap(ctx context.Context, namespace string) error {
	pods, err := e.pods.List(namespace, nil)
	errs := []error{err}
	for _, pod := range pods {
		if pod.DeletionTimestamp != nil || time.Since(lastUsed(pod)) < *idleTime {
			continue
		}
		// The precondition spares a pod that has been used since the cache saw it.
		if err := e.client.Delete(ctx, pod.DeepCopy(), client.Preconditions{ResourceVersion: &pod.ResourceVersion}); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("pod %s: %w", pod.Name, err))
		}
	}
	return errors.Join(errs...)
}

// lastUsed is the pod's creation if it has no readable annotation.
func lastUsed(pod *corev1.Pod) time.Time {
	if used, err := time.Parse(time.RFC3339, pod.Annotations[lastUsedAnnotation]); err == nil {
		return used
	}
	return pod.CreationTimestamp.Time
}
