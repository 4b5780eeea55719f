package cluster

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/uuid"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/records"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// Tenants lists the namespaces that match a label selector, but for the excluded ones. Those that have opted in, or match
// onboard, come back with a phase, as they would be once a server had seen them. The others have none.
// The given ones take the place of the cluster's, and are filled in from those.
func (c *Cluster) Tenants(ctx context.Context, selector string, onboard labels.Selector, serverNamespace string, given ...*corev1.Namespace) (tenants, others []*corev1.Namespace, err error) {
	optIn, err := c.Selector(ctx)
	if err != nil {
		return nil, nil, err
	}
	all, err := c.Namespaces(ctx, selector)
	all = replaced(all, given, optIn)
	if asked := onboard.String(); err == nil && asked != "" && !slices.ContainsFunc(all, func(ns *corev1.Namespace) bool { return onboard.Matches(labels.Set(ns.Labels)) }) {
		return nil, nil, fmt.Errorf("--onboard %s matches no namespace", asked)
	}
	var caller string
	if _, onboards := onboard.Requirements(); err == nil && onboards {
		caller, err = c.user(ctx)
	}
	for _, ns := range all {
		phase := v1alpha1.Phase(ns.Labels[v1alpha1.LabelPhase])
		switch joins := optIn.Matches(ns.Labels) || onboard.Matches(labels.Set(ns.Labels)); {
		case phase != "" && (phase != v1alpha1.PhaseRemoving || !joins):
			tenants = append(tenants, ns)
		case optIn.Reserved(ns.Name) || ns.Name == serverNamespace || ns.DeletionTimestamp != nil:
		case joins:
			ns.Labels = labels.Merge(ns.Labels, labels.Set{v1alpha1.LabelPhase: string(v1alpha1.PhasePending)})
			requester := nsmeta.UnknownRequester
			if !optIn.Matches(ns.Labels) {
				ns.Labels, requester = labels.Merge(ns.Labels, optIn.Example()), caller
			}
			ns.Annotations = labels.Merge(nsmeta.NewStamp(requester, time.Now()), ns.Annotations)
			tenants = append(tenants, ns)
		default:
			others = append(others, ns)
		}
	}
	return tenants, others, err
}

// user returns the name that the webhook would stamp if the caller opted a namespace in. Asking takes no right, and stores nothing.
func (c *Cluster) user(ctx context.Context) (string, error) {
	review, err := c.Kube.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("ask who would opt the namespaces in: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

func replaced(all, given []*corev1.Namespace, optIn nsmeta.Selector) []*corev1.Namespace {
	for _, ns := range given {
		at, exists := slices.BinarySearchFunc(all, ns.Name, func(other *corev1.Namespace, name string) int { return cmp.Compare(other.Name, name) })
		if !exists {
			all = slices.Insert(all, at, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: ns.Name, UID: uuid.NewUUID()}})
		}
		stored := all[at]
		stored.TypeMeta = ns.TypeMeta
		patched := records.PatchedKeys(stored)
		stored.Labels, stored.Annotations = withOurs(ns.Labels, stored.Labels, patched["labels"]), withOurs(ns.Annotations, stored.Annotations, patched["annotations"])
		if stored.Labels[corev1.LabelMetadataName] = ns.Name; stored.Labels[v1alpha1.LabelPhase] != "" && !optIn.Matches(stored.Labels) {
			stored.Labels[v1alpha1.LabelPhase] = string(v1alpha1.PhaseRemoving)
		}
		*ns, all[at] = *stored, ns
	}
	return all
}

// withOurs returns a file's labels or annotations, with nsonboard's marks and patches as the cluster has them.
func withOurs(given, stored map[string]string, patched []string) map[string]string {
	set := nsmeta.OnlyInputs(given)
	for key, value := range stored {
		if !nsmeta.IsInput(key) || slices.Contains(nsmeta.StampKeys, key) || slices.Contains(patched, key) {
			set[key] = value
		}
	}
	return set
}
