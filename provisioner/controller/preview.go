package controller

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/rest"

	"github.com/nsonboard/nsonboard/internal/change"
	"github.com/nsonboard/nsonboard/internal/preview"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Plan tells what a Controller would do for a Component, and changes nothing.
func Plan(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, request change.Request) (change.Preview, error) {
	return preview.Plan(ctx, config, mapper, request)
}

// Audit compares the objects in a cluster with some Components, and only reads.
func Audit(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, request change.AuditRequest) ([]change.Finding, error) {
	return preview.Audit(ctx, config, mapper, request)
}

// Objects lists what a Component has for a namespace, and what it lacks. With an error the list is partial.
func Objects(ctx context.Context, config *rest.Config, mapper meta.RESTMapper, c *v1alpha1.Component, ns *corev1.Namespace) ([]change.Object, error) {
	return preview.Objects(ctx, config, mapper, c, ns)
}

// Rights lists what a Component must be allowed to do, in all namespaces or, with watchScope: Namespace, in one.
func Rights(c *render.Component, namespace string) []change.Right {
	return preview.Rights(c, namespace)
}
