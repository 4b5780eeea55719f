package webhook

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// registrationName is the name of each object that registers admission.
const registrationName = "nsonboard"

// Registration returns the objects that make the API server call the handlers at a URL.
func Registration(o Options, url string, caBundle []byte) []client.Object {
	at := func(name string) admissionv1.WebhookClientConfig {
		return admissionv1.WebhookClientConfig{URL: new(url + "/" + name), CABundle: caBundle}
	}
	namespacePolicy := admissionv1.Ignore
	if o.FailClosed {
		namespacePolicy = admissionv1.Fail
	}
	versions := []string{"v1"}
	return append(latePodsPolicy(),
		marksPolicy(),
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typeOf("ValidatingAdmissionPolicyBinding"), ObjectMeta: metav1.ObjectMeta{Name: registrationName},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{PolicyName: registrationName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny}},
		},
		&admissionv1.MutatingWebhookConfiguration{
			TypeMeta: typeOf("MutatingWebhookConfiguration"), ObjectMeta: metav1.ObjectMeta{Name: registrationName},
			Webhooks: []admissionv1.MutatingWebhook{{
				Name: "namespaces.nsonboard.dev", ClientConfig: at(namespacesName), AdmissionReviewVersions: versions,
				// Not its subresources: with Fail, that would leave namespaces Terminating during an outage.
				Rules: []admissionv1.RuleWithOperations{rule("", "v1", []string{"namespaces"}, admissionv1.Create, admissionv1.Update)},
				// Unlike a namespaceSelector, this also matches when the label is taken off.
				ObjectSelector: o.Selector.ObjectSelector(),
				FailurePolicy:  &namespacePolicy, SideEffects: new(admissionv1.SideEffectClassNoneOnDryRun), TimeoutSeconds: new(int32(2)),
			}, {
				Name: "pods.nsonboard.dev", ClientConfig: at(podsName), AdmissionReviewVersions: versions,
				Rules:             []admissionv1.RuleWithOperations{rule("", "v1", []string{"pods"}, admissionv1.Create)},
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelGate: v1alpha1.GateClosed}},
				FailurePolicy:     new(admissionv1.Fail), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(10)),
			}, {
				// A pod can pass the built-in plugins before its guardrails exist, and come to the webhooks
				// after the gate has opened. So for a few seconds more, pods are still sent round again.
				Name: "late-pods.nsonboard.dev", ClientConfig: at(podsName), AdmissionReviewVersions: versions,
				Rules:             []admissionv1.RuleWithOperations{rule("", "v1", []string{"pods"}, admissionv1.Create)},
				NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelGate: v1alpha1.GateOpen}},
				FailurePolicy:     new(admissionv1.Ignore), SideEffects: new(admissionv1.SideEffectClassNone), TimeoutSeconds: new(int32(2)),
			}},
		},
		&admissionv1.ValidatingWebhookConfiguration{
			TypeMeta: typeOf("ValidatingWebhookConfiguration"), ObjectMeta: metav1.ObjectMeta{Name: registrationName},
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

// marksPolicy guards the paused annotation and the gate. The API server
// evaluates it by itself, so it holds during an outage and delays no one.
func marksPolicy() *admissionv1.ValidatingAdmissionPolicy {
	read := func(object, field, key string) string {
		return fmt.Sprintf("(%[1]s == null ? '' : %[1]s.metadata.?%[2]s[?'%[3]s'].orValue(''))", object, field, key)
	}
	paused, oldPaused := read("object", "annotations", v1alpha1.AnnotationPaused), read("oldObject", "annotations", v1alpha1.AnnotationPaused)
	gate, oldGate := read("object", "labels", v1alpha1.LabelGate), read("oldObject", "labels", v1alpha1.LabelGate)
	const administrator = "authorizer.group('nsonboard.dev').resource('components').check('update').allowed()"
	forbidden := new(metav1.StatusReasonForbidden)

	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: registrationName},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy: new(admissionv1.Fail),
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
				RuleWithOperations: rule("", "v1", []string{"namespaces", "namespaces/status", "namespaces/finalize"}, admissionv1.Create, admissionv1.Update),
			}}},
			Validations: []admissionv1.Validation{{
				Expression: fmt.Sprintf("%s in ['', %s] || %s", paused, oldPaused, administrator), Reason: forbidden,
				Message: "only someone who may update Components can set the annotation " + v1alpha1.AnnotationPaused,
			}, {
				Expression: fmt.Sprintf("oldObject == null || %s == %s || %s", gate, oldGate, administrator), Reason: forbidden,
				Message: "only someone who may update Components can change the label " + v1alpha1.LabelGate,
			}},
		},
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
