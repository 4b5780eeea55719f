package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// holdTimeout is how long a pod waits for the gate, within the webhook's timeout.
	holdTimeout = 8 * time.Second
	// cacheLag lets the API server's own cache of LimitRanges catch up with the gate.
	cacheLag = 100 * time.Millisecond

	annotationReleasedAt = "nsonboard.dev/released-at"
	// labelEarly is on a pod that set out while the gate was closed. Such a pod is never stored.
	labelEarly = "nsonboard.dev/early"
)

// markEarly runs ahead of other people's webhooks, which may take long enough for the gate to open.
func markEarly(_ context.Context, request admission.Request) admission.Response {
	var pod metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("read the pod: %w", err))
	}
	marked := labels.Merge(pod.Labels, labels.Set{labelEarly: "true"})
	return admission.Patched("", metadataPatch("labels", pod.Labels, marked)...)
}

// podHolder sees only pods of namespaces whose gate is closed, or has only just opened.
type podHolder struct {
	namespaces corev1client.NamespaceInterface
	catalog    *catalog
}

func (h *podHolder) Handle(ctx context.Context, request admission.Request) admission.Response {
	var pod metav1.PartialObjectMetadata
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("read the pod: %w", err))
	}
	ns, held, err := h.awaitGate(ctx, request.Namespace)
	if err != nil {
		return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("read the gate of namespace %s: %w", request.Namespace, err))
	}
	if gateClosed(ns) {
		return admission.Denied(fmt.Sprintf("namespace %s takes no pods yet: %s", ns.Name, h.waitingFor(ns)))
	}
	if held || pod.Labels[labelEarly] != "" {
		// Admission never takes back what it has decided, such as a token or a missed sidecar, so the
		// pod must start over. Kubernetes' clients do that by themselves for a 429 with a delay.
		status := apierrors.NewTooManyRequests(fmt.Sprintf("the pod set out before namespace %s was ready; create it again", ns.Name), 1).ErrStatus
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &status}}
	}
	time.Sleep(cacheLag)

	// It may have passed the LimitRange plugin early, and then waited for its ServiceAccount. A change makes the plugins run again.
	annotations := labels.Merge(pod.Annotations, labels.Set{annotationReleasedAt: time.Now().UTC().Format(time.RFC3339Nano)})
	return admission.Patched("", metadataPatch("annotations", pod.Annotations, annotations)...)
}

func gateClosed(ns *corev1.Namespace) bool {
	return nsmeta.GateHolds(ns.Labels[v1alpha1.LabelGate])
}

// awaitGate returns the namespace once its gate is open, or as it is when the hold is over.
// It uses no cache, which might still show an earlier namespace of the name.
func (h *podHolder) awaitGate(ctx context.Context, name string) (ns *corev1.Namespace, held bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, holdTimeout)
	defer cancel()
	ns, err = h.namespaces.Get(ctx, name, metav1.GetOptions{})
	for ; err == nil && gateClosed(ns) && ctx.Err() == nil; held = true {
		ns, err = h.watchGate(ctx, ns)
	}
	return ns, held, err
}

// watchGate watches the namespace until its gate opens or the watch ends.
func (h *podHolder) watchGate(ctx context.Context, ns *corev1.Namespace) (*corev1.Namespace, error) {
	events, err := h.namespaces.Watch(ctx, metav1.ListOptions{
		FieldSelector: fields.OneTermEqualSelector("metadata.name", ns.Name).String(), ResourceVersion: ns.ResourceVersion,
	})
	if err == nil {
		defer events.Stop()
		for event := range events.ResultChan() {
			next, ok := event.Object.(*corev1.Namespace)
			if !ok {
				break
			}
			if ns = next; !gateClosed(ns) {
				return ns, nil
			}
		}
	}
	// The watch has failed, or its version is too old, so this becomes a poll.
	select {
	case <-ctx.Done():
		return ns, nil
	case <-time.After(cacheLag):
	}
	fresh, err := h.namespaces.Get(ctx, ns.Name, metav1.GetOptions{})
	if ctx.Err() != nil {
		return ns, nil
	}
	return fresh, err
}

// waitingFor names the part that keeps the gate closed, a failed one first, and its cause.
func (h *podHolder) waitingFor(ns *corev1.Namespace) string {
	parts := nsmeta.Parts(ns)
	if phase := v1alpha1.Phase(ns.Labels[v1alpha1.LabelPhase]); phase == "" || phase == v1alpha1.PhaseRemoving {
		return "it opted out before its gate opened. Opt in again, or " + howToOpen(ns.Name)
	}
	reason := "its gate has yet to open"
	for _, c := range slices.Backward(h.catalog.selecting(ns)) {
		part := nsmeta.Part{Phase: v1alpha1.PhasePending, Message: "Its work is not done yet"}
		if i := slices.IndexFunc(parts, func(p nsmeta.Part) bool { return p.Component == c.Name }); i >= 0 {
			part = parts[i]
		}
		if c.Spec.HoldPods && !part.Provides() {
			reason = fmt.Sprintf("part %s is %s: %s", c.Name, part.Phase, part.Message)
			if part.Phase == v1alpha1.PhaseFailed {
				break
			}
		}
	}
	return reason
}

func howToOpen(namespace string) string {
	return fmt.Sprintf("an administrator can open it with: kubectl label namespace %s %s=%s --overwrite", namespace, v1alpha1.LabelGate, v1alpha1.GateOpen)
}
