package leader

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/nsonboard/nsonboard/internal/core"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

var componentCRD = render.Ref{
	Kind: schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}, Name: "components." + v1alpha1.GroupVersion.Group,
}

// whyDeleted asks the API server, since a CRD's deletion reaches its objects through no webhook, and perhaps ahead of any watch.
func (l *Leader) whyDeleted(ctx context.Context, c *v1alpha1.Component) core.Deletion {
	if c.DeletionTimestamp == nil {
		return core.Deletion{}
	}
	crd, err := l.objects.Handle(componentCRD, "v1", []string{"get"}).Get(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return core.Deletion{WithCRD: true}
	case err != nil:
		return core.Deletion{Err: fmt.Errorf("see whether %s is being deleted too: %w", componentCRD, err)}
	default:
		// A CRD whose deletion was forced through leaves its objects to the next one.
		return core.Deletion{WithCRD: crd.GetDeletionTimestamp() != nil || crd.GetCreationTimestamp().After(c.DeletionTimestamp.Time)}
	}
}
