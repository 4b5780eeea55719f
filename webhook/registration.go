package webhook

import (
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// registrationName is the name of each object that registers admission.
const registrationName = "nsonboard"

// Registration returns the objects that make the API server call the handlers at a URL.
func Registration(o Options, url string, caBundle []byte) []client.Object {
	at := func(name string) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: new(url + "/" + name), CABundle: caBundle}
	}
	versions := []string{"v1"}
	gateIs := func(value string) *metav1.LabelSelector {
		return &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelGate: value}}
	}
	// AKS would rewrite the selectors, and then the next apply conflicts.
	named := func(name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Name: name, Annotations: map[string]string{"admissions.enforcer/disabled": "true"}}
	}
	mutating := named(registrationName)
	mutating.Annotations[nsmeta.AnnotationExclude] = strings.Join(o.Selector.Excluded(), ",")
	return append(slices.Concat(earlyPodsPolicy(), latePodsPolicy(), restrictedPolicy(o.Selector), protectPolicy()),
		marksPolicy(), denying(registrationName),
		&admissionv1.MutatingWebhookConfiguration{
			// The API server calls webhooks in the order of their configurations' names.
			TypeMeta: typeOf("MutatingWebhookConfiguration"), ObjectMeta: named("0-" + registrationName),
			Webhooks: []admissionv1.MutatingWebhook{{
				Name: "early-pods.nsonboard.dev", ClientConfig: at(earlyPodsName), AdmissionReviewVersions: versions,
				Rules:             []admissionv1.RuleWithOperations{rule("", "v1", []string{"pods"}, admissionv1.Create)},
				NamespaceSelector: gateIs(v1alpha1.GateClosed),
				FailurePolicy:     new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(2)),
			}},
		},
		&admissionv1.MutatingWebhookConfiguration{
			TypeMeta: typeOf("MutatingWebhookConfiguration"), ObjectMeta: mutating,
			Webhooks: []admissionv1.MutatingWebhook{namespaceWebhook(o, at(namespacesName)), {
				Name: "pods.nsonboard.dev", ClientConfig: at(podsName), AdmissionReviewVersions: versions,
				Rules:             []admissionv1.RuleWithOperations{rule("", "v1", []string{"pods"}, admissionv1.Create)},
				NamespaceSelector: gateIs(v1alpha1.GateClosed),
				FailurePolicy:     new(admissionv1.Fail), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(10)),
			}, {
				// A pod can pass the built-in plugins before its guardrails exist, and come to the webhooks
				// after the gate has opened. So for a few seconds more, pods are still sent round again.
				Name: "late-pods.nsonboard.dev", ClientConfig: at(podsName), AdmissionReviewVersions: versions,
				Rules:             []admissionv1.RuleWithOperations{rule("", "v1", []string{"pods"}, admissionv1.Create)},
				NamespaceSelector: gateIs(v1alpha1.GateOpen),
				FailurePolicy:     new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(2)),
			}},
		},
		&admissionv1.ValidatingWebhookConfiguration{
			TypeMeta: typeOf("ValidatingWebhookConfiguration"), ObjectMeta: named(registrationName),
			Webhooks: []admissionv1.ValidatingWebhook{{
				Name: "components.nsonboard.dev", ClientConfig: at(componentsName), AdmissionReviewVersions: versions,
				Rules: []admissionv1.RuleWithOperations{rule(v1alpha1.GroupVersion.Group, v1alpha1.GroupVersion.Version, []string{"components"},
					admissionv1.Create, admissionv1.Update, admissionv1.Delete)},
				// So that a finalizer or an approval can be written while the webhook is away.
				MatchConditions: []admissionv1.MatchCondition{{Name: "spec-changes", Expression: "request.operation != 'UPDATE' || object.spec != oldObject.spec"}},
				FailurePolicy:   new(admissionv1.Fail), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(10)),
			}},
		},
	)
}

func namespaceWebhook(o Options, config admissionv1.WebhookClientConfig) admissionv1.MutatingWebhook {
	hook := admissionv1.MutatingWebhook{
		Name: "namespaces.nsonboard.dev", ClientConfig: config, AdmissionReviewVersions: []string{"v1"},
		// Not its subresources: with Fail, that would leave namespaces Terminating during an outage.
		Rules: []admissionv1.RuleWithOperations{rule("", "v1", []string{"namespaces"}, admissionv1.Create, admissionv1.Update)},
		// Unlike a namespaceSelector, this also matches when the label is taken off.
		ObjectSelector: o.Selector.ObjectSelector(),
		FailurePolicy:  new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(2)),
	}
	if o.FailClosed {
		// Excluded namespaces stay writable during an outage.
		hook.FailurePolicy = new(admissionv1.Fail)
		hook.MatchConditions = []admissionv1.MatchCondition{{Name: "not-excluded", Expression: "!" + o.Selector.ReservedExpression()}}
	}
	return hook
}

// forEachComponent returns a policy that the API server evaluates once for each Component with the labels, which is params, and its binding.
// It fails open, or it would refuse every request that it matches while the CRD is not served.
func forEachComponent(name string, labels map[string]string, spec admissionv1.ValidatingAdmissionPolicySpec) []client.Object {
	spec.FailurePolicy = new(admissionv1.Ignore)
	spec.ParamKind = &admissionv1.ParamKind{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Component"}
	binding := denying(name)
	binding.Spec.ParamRef = &admissionv1.ParamRef{Selector: &metav1.LabelSelector{MatchLabels: labels}, ParameterNotFoundAction: new(admissionv1.AllowAction)}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec},
		binding,
	}
}

// denying binds a validating policy.
func denying(policy string) *admissionv1.ValidatingAdmissionPolicyBinding {
	return &admissionv1.ValidatingAdmissionPolicyBinding{
		TypeMeta: typeOf("ValidatingAdmissionPolicyBinding"), ObjectMeta: metav1.ObjectMeta{Name: policy},
		Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: policy, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
	}
}

func typeOf(kind string) metav1.TypeMeta {
	return metav1.TypeMeta{APIVersion: admissionv1.SchemeGroupVersion.String(), Kind: kind}
}

func rule(group, version string, resources []string, operations ...admissionv1.OperationType) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: operations,
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{version}, Resources: resources},
	}
}
