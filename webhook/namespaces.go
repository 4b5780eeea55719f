package webhook

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/queue"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// keptAnnotations are those that no one can drop, and only an administrator can set.
var keptAnnotations = append([]string{v1alpha1.AnnotationParts, v1alpha1.AnnotationPatched}, nsmeta.StampKeys...)

// namespaceStamper never refuses a namespace. What it sees may never be
// stored, so its messages are hints, and the leader's watch makes up for any that it misses.
type namespaceStamper struct {
	Options
	catalog   *catalog
	publisher *publisher
	kube      kubernetes.Interface
}

func (s *namespaceStamper) Handle(ctx context.Context, request admission.Request) admission.Response {
	var asked, old corev1.Namespace
	err := json.Unmarshal(request.Object.Raw, &asked)
	if err == nil && request.Operation == admissionv1.Update {
		err = json.Unmarshal(request.OldObject.Raw, &old)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("read Namespace %s: %w", request.Name, err))
	}

	ns := asked.DeepCopy()
	warnings := keepMarks(ns, &old)
	wasEnabled := request.Operation == admissionv1.Update && s.Selector.Enabled(old.Name, old.Labels)
	enabled := s.Selector.Enabled(nsmeta.NameInAdmission(ns), ns.Labels)
	var action queue.Action
	var components []*render.Component
	switch {
	case ns.DeletionTimestamp != nil:
	case enabled && !wasEnabled:
		action, components = queue.Provision, s.catalog.selecting(ns)
		s.stamp(ns, &asked, request, components)
	case wasEnabled && !enabled:
		action, components = queue.Remove, s.catalog.selecting(&old)
		ns.Labels[v1alpha1.LabelPhase] = string(v1alpha1.PhaseRemoving)
	}
	if err := s.takeStamps(ctx, ns, &asked, &old, request); err != nil {
		return admission.Errored(http.StatusServiceUnavailable, err)
	}
	if request.Operation == admissionv1.Create && gateClosed(ns) && ns.Annotations[v1alpha1.AnnotationParts] != "" {
		ns.Labels[v1alpha1.LabelGate] = v1alpha1.GateRestoring
	}
	if !ptr.Deref(request.DryRun, false) {
		s.publisher.publish(ns, action, components)
	}

	patch := slices.Concat(
		metadataPatch("labels", asked.Labels, ns.Labels),
		metadataPatch("annotations", asked.Annotations, ns.Annotations))
	warnings = slices.Concat(overriddenMarks(ns, &asked, &old), warnings, s.advice(ns, &old, enabled))
	return admission.Patched("", patch...).WithWarnings(warnings...)
}

// keepMarks copies our marks from the stored namespace, over whatever was
// asked. A stamp that is copied, and not made afresh, shows as no drift.
func keepMarks(ns, old *corev1.Namespace) (warnings []string) {
	keep := func(asked *map[string]string, stored map[string]string, key string) {
		if *asked == nil {
			*asked = map[string]string{}
		}
		if value, present := stored[key]; present {
			(*asked)[key] = value
		} else {
			delete(*asked, key)
		}
	}
	for _, key := range keptAnnotations {
		keep(&ns.Annotations, old.Annotations, key)
	}
	keep(&ns.Labels, old.Labels, v1alpha1.LabelPhase)

	gate, closed := ns.Labels[v1alpha1.LabelGate], gateClosed(old)
	if closed && gate == v1alpha1.GateOpen {
		return warnings // the admission policy decides who may
	}
	if closed && gate == "" {
		warnings = append(warnings, "the gate stays closed; "+howToOpen(ns.Name))
	}
	keep(&ns.Labels, old.Labels, v1alpha1.LabelGate)
	return warnings
}

func (s *namespaceStamper) stamp(ns, asked *corev1.Namespace, request admission.Request, components []*render.Component) {
	maps.Copy(ns.Annotations, nsmeta.NewStamp(request.UserInfo.Username, time.Now()))
	ns.Labels[v1alpha1.LabelPhase] = string(v1alpha1.PhasePending)
	// Before the Components are read, any might hold pods, and the gate policy may know of one sooner.
	// The leader opens a needless gate at once.
	holds := !s.catalog.synced() || gateClosed(asked) || slices.ContainsFunc(components, func(c *render.Component) bool { return c.Spec.HoldPods })
	if holds && request.Operation == admissionv1.Create {
		ns.Labels[v1alpha1.LabelGate] = v1alpha1.GateClosed
	}
}

// takeStamps lets an administrator correct a stamp, and a backup tool that is one bring a namespace back with its own.
func (s *namespaceStamper) takeStamps(ctx context.Context, ns, asked, old *corev1.Namespace, request admission.Request) error {
	keys := nsmeta.StampKeys
	if request.Operation == admissionv1.Create {
		keys = keptAnnotations // the leader knows a restored namespace by its parts
	}
	// A stamp that is only left over from before an opt-out is not asked for.
	given := slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		value := asked.Annotations[key]
		return value == "" || value == ns.Annotations[key] || value == old.Annotations[key]
	})
	if len(given) == 0 {
		return nil
	}
	allowed, err := may(ctx, s.kube, request.UserInfo, administer)
	if allowed {
		for _, key := range given {
			ns.Annotations[key] = asked.Annotations[key]
		}
	}
	return err
}

// overriddenMarks warns of each mark that the request gave another value than it gets.
func overriddenMarks(ns, asked, old *corev1.Namespace) (warnings []string) {
	for _, key := range append([]string{v1alpha1.LabelPhase, v1alpha1.LabelGate}, keptAnnotations...) {
		valueIn := func(ns *corev1.Namespace) string { return ns.Labels[key] + ns.Annotations[key] }
		if value := valueIn(asked); value != "" && value != valueIn(ns) && value != valueIn(old) {
			warnings = append(warnings, key+" is set by nsonboard, and your value was not taken")
		}
	}
	return warnings
}

// advice tells the tenant now what the status would tell later.
func (s *namespaceStamper) advice(ns, old *corev1.Namespace, enabled bool) []string {
	var warnings []string
	switch value := ns.Labels[v1alpha1.LabelEnabled]; {
	case s.Selector.Unclear(ns.Labels):
		warnings = append(warnings, fmt.Sprintf("the label %s is %q, which changes nothing; it takes true or false", v1alpha1.LabelEnabled, value))
	// Only as it opts in: where every namespace matches, each write of kube-system would get this.
	case !enabled && s.Selector.Matches(ns.Labels) && (old.Name == "" || !s.Selector.Matches(old.Labels)):
		warnings = append(warnings, "these namespaces are excluded, and never onboarded: "+strings.Join(s.Selector.Excluded(), ", "))
	}
	if !enabled || ns.DeletionTimestamp != nil {
		return warnings
	}
	for _, c := range s.catalog.selecting(ns) {
		if _, err := c.Revision.Params(nsmeta.InputsOf(ns)); err != nil {
			warnings = append(warnings, fmt.Sprintf("Component %s will fail here: %v", c.Name, err))
		}
	}
	return warnings
}

// metadataPatch returns the patch of a map in the metadata, if it has changed.
func metadataPatch(field string, asked, wanted map[string]string) []jsonpatch.Operation {
	if maps.Equal(asked, wanted) {
		return nil
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/"+field, wanted)}
}
