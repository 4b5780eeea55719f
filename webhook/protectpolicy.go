package webhook

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

const (
	// ownedByComponent is false of a tenant's copy. It reads the stored object, as a deletecollection names none.
	ownedByComponent = `oldObject.metadata.?annotations[?'nsonboard.dev/owner'].orValue('') ==
  params.metadata.name + '/' + oldObject.metadata.?namespace.orValue('') + '/' +
  request.kind.kind + (request.kind.group == '' ? '' : '.' + request.kind.group) + '/' + oldObject.metadata.name`

	// mayChangeProtected lets anyone finish a deletion, or another controller's finalizer would hold it up for ever.
	mayChangeProtected = `has(oldObject.metadata.deletionTimestamp) ||
  request.userInfo.username.matches('^system:(kube-controller-manager$|kube-scheduler$|node:|serviceaccount:kube-system:)') ||
  (has(params.spec.serviceAccountRef) && request.userInfo.username ==
  'system:serviceaccount:' + params.spec.serviceAccountRef.namespace + ':' + params.spec.serviceAccountRef.name) ||
  ` + isAdministrator

	isProtected = `request.kind.kind + ' ' + oldObject.metadata.name + ' is protected by Component ' + params.metadata.name +
  ': only someone who may update Components can change or delete it'`
)

// protectPolicy refuses a tenant's edit or delete of a protected object. Objects without the label cost no evaluation.
func protectPolicy() []client.Object {
	return forEachComponent(registrationName+"-protect", nil, admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: &admissionv1.MatchResources{
			ObjectSelector: &metav1.LabelSelector{MatchLabels: map[string]string{v1alpha1.LabelProtected: "true"}},
			ResourceRules:  []admissionv1.NamedRuleWithOperations{{RuleWithOperations: rule("*", "*", []string{"*"}, admissionv1.Update, admissionv1.Delete)}},
		},
		MatchConditions: []admissionv1.MatchCondition{{Name: "owned", Expression: ownedByComponent}},
		Validations:     []admissionv1.Validation{{Expression: mayChangeProtected, MessageExpression: isProtected, Reason: new(metav1.StatusReasonForbidden)}},
	})
}
