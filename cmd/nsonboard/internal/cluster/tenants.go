package cluster

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Tenants lists the namespaces that match a label selector, but for the excluded ones. Those that have opted in, or match
// onboard, come back with a phase, as they would be once a server had seen them. The others have none.
func (c *Cluster) Tenants(ctx context.Context, selector string, onboard labels.Selector, serverNamespace string) (tenants, others []*corev1.Namespace, err error) {
	optIn, err := c.Selector(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, err := c.Namespaces(ctx, selector)
	if asked := onboard.String(); err == nil && asked != "" && !slices.ContainsFunc(all, func(ns *corev1.Namespace) bool { return onboard.Matches(labels.Set(ns.Labels)) }) {
		return nil, nil, fmt.Errorf("--onboard %s matches no namespace", asked)
	}
	for _, ns := range all {
		phase := v1alpha1.Phase(ns.Labels[v1alpha1.LabelPhase])
		switch joins := optIn.Matches(ns.Labels) || onboard.Matches(labels.Set(ns.Labels)); {
		case phase != "" && (phase != v1alpha1.PhaseRemoving || !joins):
			tenants = append(tenants, ns)
		case optIn.Reserved(ns.Name) || ns.Name == serverNamespace || ns.DeletionTimestamp != nil:
		case joins:
			ns.Labels = labels.Merge(ns.Labels, labels.Set{v1alpha1.LabelPhase: string(v1alpha1.PhasePending)})
			if !optIn.Matches(ns.Labels) {
				ns.Labels = labels.Merge(ns.Labels, optIn.Example())
			}
			ns.Annotations = labels.Merge(nsmeta.NewStamp(nsmeta.UnknownRequester, time.Now()), ns.Annotations)
			tenants = append(tenants, ns)
		default:
			others = append(others, ns)
		}
	}
	return tenants, others, err
}
