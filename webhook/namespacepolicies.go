package webhook

import (
	"fmt"
	"slices"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/gate"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// The API server evaluates these policies by itself, so they hold during an outage and delay no one.

// everyNamespaceWrite includes the subresources, which can change labels and annotations too.
func everyNamespaceWrite() *admissionv1.MatchResources {
	return &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{
		RuleWithOperations: rule("", "v1", []string{"namespaces", "namespaces/status", "namespaces/finalize"}, admissionv1.Create, admissionv1.Update),
	}}}
}

// componentSelects returns CEL that says whether the namespaceSelector of the Component in params matches a map of labels.
func componentSelects(labels string) string {
	return fmt.Sprintf(`params.spec.?namespaceSelector.matchLabels.orValue({}).all(key,
    %[1]s[?key] == optional.of(params.spec.namespaceSelector.matchLabels[key])) &&
  params.spec.?namespaceSelector.matchExpressions.orValue([]).all(term,
    (%[1]s[?term.key].hasValue() && (term.operator.contains('Exist') || %[1]s[?term.key].value() in term.values)) ==
    (term.operator in ['In', 'Exists']))`, labels)
}

// marksPolicy guards the marks that a tenant could gain from. It sees a request as the webhook has left it.
func marksPolicy() *admissionv1.ValidatingAdmissionPolicy {
	read := func(object, field, key string) string {
		return fmt.Sprintf("(%[1]s == null ? '' : %[1]s.metadata.?%[2]s[?'%[3]s'].orValue(''))", object, field, key)
	}
	var validations []admissionv1.Validation
	var harmless []string
	reserve := func(unless, what string) {
		harmless = append(harmless, "("+unless+")")
		validations = append(validations, admissionv1.Validation{
			Expression: unless, Reason: new(metav1.StatusReasonForbidden), Message: "only someone who may update Components can " + what,
		})
	}
	for _, key := range []string{v1alpha1.AnnotationPaused, v1alpha1.AnnotationRestoring, v1alpha1.AnnotationParts, v1alpha1.AnnotationRequestedBy} {
		allowed := "'', " + read("oldObject", "annotations", key)
		if key == v1alpha1.AnnotationRequestedBy {
			allowed += ", request.userInfo.username"
		}
		reserve(fmt.Sprintf("%s in [%s]", read("object", "annotations", key), allowed), "set the annotation "+key)
	}
	reserve(fmt.Sprintf("oldObject == null || %s == %s", read("object", "labels", v1alpha1.LabelGate), read("oldObject", "labels", v1alpha1.LabelGate)),
		"change the label "+v1alpha1.LabelGate)
	return &admissionv1.ValidatingAdmissionPolicy{
		TypeMeta: typeOf("ValidatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: registrationName},
		Spec: admissionv1.ValidatingAdmissionPolicySpec{
			FailurePolicy:    new(admissionv1.Fail),
			MatchConstraints: everyNamespaceWrite(),
			// A request that stops here is converted for CEL once, and not three times.
			MatchConditions: []admissionv1.MatchCondition{{Name: "refused", Expression: "!(" + strings.Join(harmless, " && ") + ") && !" + isAdministrator}},
			Validations:     validations,
		},
	}
}

const (
	// stampPatch leaves the time and the id to the webhook or the leader, since CEL has neither.
	stampPatch = `[JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1phase', value: 'Pending'}] + (variables.trusted ? [] :
  (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
  ['requested-at', 'onboarding-id', 'parts'].filter(key, object.metadata.?annotations[?('nsonboard.dev/' + key)].hasValue())
    .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/nsonboard.dev~1' + key}) +
  [JSONPatch{op: 'add', path: '/metadata/annotations/nsonboard.dev~1requested-by', value: request.userInfo.username}])`
	stampTrusted = `object.metadata.?annotations[?'nsonboard.dev/requested-by'].hasValue() && ` + isAdministrator

	// componentHolds is asked once for each Component, which is params.
	componentHolds = `params.spec.?holdPods.orValue(false) && !has(params.metadata.deletionTimestamp)`
	gatePatch      = `[JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1gate', value: 'closed'}]`
)

// MutatingPolicies returns the objects that stamp and gate a new namespace with no webhook, for a cluster
// that serves MutatingAdmissionPolicy in that version. The API server gives every namespace a label before they run.
func MutatingPolicies(o Options, version string) []client.Object {
	policy := func(name, patch string, spec admissionv1.MutatingAdmissionPolicySpec, params *admissionv1.ParamRef) []client.Object {
		kind := func(kind string) metav1.TypeMeta {
			return metav1.TypeMeta{APIVersion: admissionv1.GroupName + "/" + version, Kind: kind}
		}
		spec.FailurePolicy, spec.ReinvocationPolicy = new(admissionv1.Ignore), admissionv1.NeverReinvocationPolicy
		spec.MatchConstraints = &admissionv1.MatchResources{
			ObjectSelector: o.Selector.ObjectSelector(),
			ResourceRules:  []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule("", "v1", []string{"namespaces"}, admissionv1.Create)}},
		}
		spec.MatchConditions = append(spec.MatchConditions, admissionv1.MatchCondition{Name: "opts-in", Expression: o.Selector.Expression()})
		spec.Mutations = []admissionv1.Mutation{{PatchType: admissionv1.PatchTypeJSONPatch, JSONPatch: &admissionv1.JSONPatch{Expression: patch}}}
		return []client.Object{
			&admissionv1.MutatingAdmissionPolicy{TypeMeta: kind("MutatingAdmissionPolicy"), ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: spec},
			&admissionv1.MutatingAdmissionPolicyBinding{
				TypeMeta: kind("MutatingAdmissionPolicyBinding"), ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec: admissionv1.MutatingAdmissionPolicyBindingSpec{PolicyName: name, ParamRef: params},
			},
		}
	}
	return slices.Concat(
		policy(registrationName+"-stamp", stampPatch, admissionv1.MutatingAdmissionPolicySpec{
			Variables: []admissionv1.Variable{{Name: "trusted", Expression: stampTrusted}},
		}, nil),
		policy(gate.PolicyName, gatePatch, admissionv1.MutatingAdmissionPolicySpec{
			ParamKind:       &admissionv1.ParamKind{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Component"},
			MatchConditions: []admissionv1.MatchCondition{{Name: "holds-pods", Expression: componentHolds + " &&\n  " + componentSelects("object.metadata.?labels")}},
		}, &admissionv1.ParamRef{Selector: &metav1.LabelSelector{}, ParameterNotFoundAction: new(admissionv1.AllowAction)}))
}
