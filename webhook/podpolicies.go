package webhook

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	earlyPodsPolicyName = registrationName + "-early-pods"
	latePodsName        = registrationName + "-late-pods"
)

// earlyPodsPolicy refuses a pod that set out early and that no webhook of ours has sent back,
// because nsonboard has died, or someone's webhook outlasted the gate's label.
func earlyPodsPolicy() []client.Object {
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: earlyPodsPolicyName},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy: new(admissionv1.Fail),
				MatchConstraints: &admissionv1.MatchResources{
					ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{labelEarly: "true"}},
					ResourceRules:  []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule("", "v1", []string{"pods"}, admissionv1.Create)}},
				},
				Validations: []admissionv1.Validation{{
					Expression: "false", Reason: new(metav1.StatusReasonForbidden), Message: "the pod set out before its namespace was ready; create it again",
				}},
			},
		},
		denying(earlyPodsPolicyName),
	}
}

// latePodsPolicy covers for the webhook on a gate that has just opened. That one must fail open, or an outage
// would keep pods out of an onboarded namespace. The API server then refuses by itself just those pods
// that passed the LimitRange plugin too early, which shows in the defaults that they lack.
func latePodsPolicy() []client.Object {
	defaulted := func(defaults, resources string) string {
		return fmt.Sprintf("(!has(limit.%[1]s) || limit.%[1]s.all(name, has(c.resources) && has(c.resources.%[2]s) && name in c.resources.%[2]s))", defaults, resources)
	}
	return []client.Object{
		&admissionv1.ValidatingAdmissionPolicy{
			TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: latePodsName},
			Spec: admissionv1.ValidatingAdmissionPolicySpec{
				FailurePolicy: new(admissionv1.Ignore),
				ParamKind:     &admissionv1.ParamKind{APIVersion: "v1", Kind: "LimitRange"},
				MatchConstraints: &admissionv1.MatchResources{
					NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelGate: v1alpha1.GateOpen}},
					ResourceRules:     []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule("", "v1", []string{"pods"}, admissionv1.Create)}},
				},
				Validations: []admissionv1.Validation{{
					Expression: fmt.Sprintf("object.metadata.?annotations[?'%s'].hasValue() || !has(params.spec.limits) || "+
						"params.spec.limits.all(limit, limit.type != 'Container' || object.spec.containers.all(c, %s && %s))",
						annotationReleasedAt, defaulted("default", "limits"), defaulted("defaultRequest", "requests")),
					Reason:  new(metav1.StatusReasonForbidden),
					Message: "the pod set out before its namespace's LimitRange was there; create it again",
				}},
			},
		},
		&admissionv1.ValidatingAdmissionPolicyBinding{
			TypeMeta: typeOf("ValidatingAdmissionPolicyBinding"), ObjectMeta: metav1.ObjectMeta{Name: latePodsName},
			Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
				PolicyName: latePodsName, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
				ParamRef: &admissionv1.ParamRef{
					Selector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
						{Key: v1alpha1.LabelComponent, Operator: metav1.LabelSelectorOpExists},
					}},
					ParameterNotFoundAction: new(admissionv1.AllowAction),
				},
			},
		},
	}
}
