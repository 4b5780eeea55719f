package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/summary"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// DefaultNamespace is that of `nsonboard serve`.
const DefaultNamespace = "nsonboard"

// Server is what can be seen of the nsonboard that serves a cluster.
type Server struct {
	Namespace string
	// Deployment and Account are nil for a server that the chart did not install, or that the user may not see.
	Deployment *appsv1.Deployment
	Account    *v1alpha1.ServiceAccountRef
}

// FindServer looks for the chart's Deployment in a namespace or, for "", in all.
func (c *Cluster) FindServer(ctx context.Context, namespace string) (Server, error) {
	list, err := c.Kube.AppsV1().Deployments(namespace).List(ctx, metav1.ListOptions{
		LabelSelector: "app.kubernetes.io/name=nsonboard", FieldSelector: "metadata.name=nsonboard",
	})
	switch {
	case apierrors.IsForbidden(err) || (err == nil && len(list.Items) == 0):
		return Server{Namespace: cmp.Or(namespace, DefaultNamespace)}, nil
	case err != nil:
		return Server{}, fmt.Errorf("look for nsonboard's Deployment: %w", err)
	case len(list.Items) > 1:
		return Server{}, fmt.Errorf("both %s and %s have a Deployment nsonboard: choose with --namespace", list.Items[0].Namespace, list.Items[1].Namespace)
	}
	found := &list.Items[0]
	return Server{
		Namespace: found.Namespace, Deployment: found,
		Account: &v1alpha1.ServiceAccountRef{Namespace: found.Namespace, Name: cmp.Or(found.Spec.Template.Spec.ServiceAccountName, "default")},
	}, nil
}

// MayImpersonate reports whether the user may act as an account.
func (c *Cluster) MayImpersonate(ctx context.Context, account *v1alpha1.ServiceAccountRef) (bool, error) {
	review, err := c.Kube.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "impersonate", Resource: "serviceaccounts", Namespace: account.Namespace, Name: account.Name,
		}},
	}, metav1.CreateOptions{})
	if err != nil {
		return false, fmt.Errorf("ask whether you may impersonate ServiceAccount %s/%s: %w", account.Namespace, account.Name, err)
	}
	return review.Status.Allowed, nil
}

// Summary reads what the server in a namespace tells tenants. For "" it looks for the server.
func (c *Cluster) Summary(ctx context.Context, namespace string) (all summary.Summary, err error) {
	server, err := c.FindServer(ctx, namespace)
	if err != nil {
		return all, err
	}
	stored, err := c.Kube.CoreV1().ConfigMaps(server.Namespace).Get(ctx, summary.Name, metav1.GetOptions{})
	if err == nil {
		err = json.Unmarshal([]byte(stored.Data[summary.Key]), &all)
	}
	if err != nil {
		return all, fmt.Errorf("read ConfigMap %s/%s: %w", server.Namespace, summary.Name, err)
	}
	return all, nil
}
