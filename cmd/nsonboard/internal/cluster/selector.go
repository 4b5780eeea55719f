package cluster

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Selector reads the server's --selector and --exclude from its webhook's registration.
// Where there is none, or the user may not see it, it returns the defaults.
func (c *Cluster) Selector(ctx context.Context) (selector nsmeta.Selector, err error) {
	registration, err := c.Kube.AdmissionregistrationV1().MutatingWebhookConfigurations().Get(ctx, "nsonboard", metav1.GetOptions{})
	if apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
		return selector, nil
	} else if err != nil {
		return selector, fmt.Errorf("read the webhooks' registration: %w", err)
	}
	for _, hook := range registration.Webhooks {
		if hook.Name == "namespaces.nsonboard.dev" {
			selector, err = nsmeta.NewSelector(selectorFlag(hook.ObjectSelector), "")
		}
	}
	if err == nil {
		selector, err = selector.Excluding(strings.Split(cmp.Or(registration.Annotations[nsmeta.AnnotationExclude], nsmeta.DefaultExclude), ","))
	}
	if err != nil {
		return selector, fmt.Errorf("MutatingWebhookConfiguration nsonboard: %w", err)
	}
	return selector, nil
}

// selectorFlag writes a webhook's selector as the --selector that it came from.
func selectorFlag(selector *metav1.LabelSelector) string {
	if selector == nil || len(selector.MatchLabels)+len(selector.MatchExpressions) == 0 {
		return corev1.LabelMetadataName
	}
	if flag := metav1.FormatLabelSelector(selector); flag != v1alpha1.LabelEnabled {
		return flag
	}
	return ""
}
