package charthook

import (
	"context"
	"errors"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var serverPods = client.MatchingLabels{"app.kubernetes.io/name": "nsonboard", "app.kubernetes.io/component": "server"}

// Release takes nsonboard's finalizer off every Component, once the server in the namespace is
// gone. It does nothing while the Deployment stands, since a tool that knows no Helm hooks runs
// the job at install time.
func (h Hook) Release(ctx context.Context, namespace string) error {
	return h.retry(ctx, func() error {
		var deployment appsv1.Deployment
		err := h.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: "nsonboard"}, &deployment)
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("read Deployment %s/nsonboard: %w", namespace, err)
		}
		if err == nil && deployment.DeletionTimestamp == nil {
			fmt.Fprintln(h.out, "nsonboard is still installed, so the Components keep their finalizer.")
			return nil
		}
		if err := h.serversEnded(ctx, namespace); err != nil {
			return err
		}
		if err := h.removeFinalizers(ctx); err != nil {
			return err
		}
		return h.dropOwnRights(ctx)
	})
}

// serversEnded fails while a server could still put the finalizer back.
func (h Hook) serversEnded(ctx context.Context, namespace string) error {
	var pods corev1.PodList
	if err := h.client.List(ctx, &pods, client.InNamespace(namespace), serverPods); err != nil {
		return fmt.Errorf("list the server's pods in %s: %w", namespace, err)
	}
	for _, pod := range pods.Items {
		if pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed {
			return fmt.Errorf("pod %s has not ended", pod.Name)
		}
	}
	return nil
}

func (h Hook) removeFinalizers(ctx context.Context) error {
	var components v1alpha1.ComponentList
	if err := h.client.List(ctx, &components); err != nil {
		return fmt.Errorf("list Components: %w", err)
	}
	for _, component := range components.Items {
		patch := client.MergeFromWithOptions(component.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if !controllerutil.RemoveFinalizer(&component, v1alpha1.FinalizerCleanup) {
			continue
		}
		if err := h.client.Patch(ctx, &component, patch); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("release Component %s: %w", component.Name, err)
		}
		fmt.Fprintf(h.out, "Component %s is released.\n", component.Name)
	}
	return nil
}

// dropOwnRights deletes the job's ClusterRole. That is the last thing it may do, so the binding is left to the garbage collector.
func (h Hook) dropOwnRights(ctx context.Context) error {
	key, role, binding := client.ObjectKey{Name: "nsonboard-uninstall"}, &rbacv1.ClusterRole{}, &rbacv1.ClusterRoleBinding{}
	err := errors.Join(h.client.Get(ctx, key, role), h.client.Get(ctx, key, binding))
	if err == nil {
		patch := client.MergeFrom(binding.DeepCopy())
		binding.OwnerReferences = []metav1.OwnerReference{{APIVersion: rbacv1.SchemeGroupVersion.String(), Kind: "ClusterRole", Name: role.Name, UID: role.UID}}
		err = h.client.Patch(ctx, binding, patch)
	}
	if err == nil {
		err = h.client.Delete(ctx, role)
	}
	if err != nil {
		return fmt.Errorf("delete ClusterRole %s and its binding: %w", key.Name, err)
	}
	return nil
}
