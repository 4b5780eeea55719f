package webhook

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/nsonboard/nsonboard/internal/nsmeta"
	"github.com/nsonboard/nsonboard/internal/render"
	"github.com/nsonboard/nsonboard/provisioner/api/v1alpha1"
)

// In each list of two, 0 is the namespace as asked for, and 1 as stored. The policy fails open,
// so nothing here loops over a tenant's keys: enough of them would pass the cost limit.
const (
	hasRestricted = `params.spec.?parameters.orValue([]).exists(p, p.?restricted.orValue(false))`
	nowAndBefore  = `[object, oldObject].map(o, o == null ? {} : o.metadata.?%s.orValue({}))`

	// comesIn says whether the request may bring the namespace into the Component. A policy cannot evaluate
	// match, so any change of what it reads might, unless the part records a digest of its inputs. One whose match fails has none.
	comesIn = `variables.selected[0] && (!variables.selected[1] ||
  ((params.spec.?match.orValue('').contains('labels') && variables.labels[0] != variables.labels[1]) ||
  (params.spec.?match.orValue('').contains('annotations') && variables.annotations[0] != variables.annotations[1])) &&
  !variables.annotations[1][?'nsonboard.dev/parts'].orValue('').matches('(^|,)' + params.metadata.name + '=[0-9a-z]+[.][0-9a-f]'))`

	valueOf = `(p.?label.orValue('') != '' ? variables.labels[%[1]d][?p.label] : variables.annotations[%[1]d][?p.annotation])`
	// claims lists the values that take a right.
	claims = `params.spec.parameters.filter(p, p.?restricted.orValue(false) && %[1]s.hasValue() &&
  %[1]s != p.?default && (%[1]s != %[2]s || variables.comesIn))
  .map(p, {'name': string(p.name), 'value': string(%[1]s.value())})`

	mayUse = `size(variables.claims) <= %[1]d || authorizer.group('nsonboard.dev').resource('parameters')
  .subresource(variables.claims[%[1]d].name).name(variables.claims[%[1]d].value).check('use').allowed() || variables.administrator`
	mayNotUse = `'parameter ' + variables.claims[%[1]d].name + ' of Component ' + variables.component + ' is restricted: ' +
  request.userInfo.username + ' lacks the verb use on parameters/' + variables.claims[%[1]d].name +
  ' in the group nsonboard.dev for the value "' + variables.claims[%[1]d].value + '"'`
)

// restrictedPolicy has it take a right to give a restricted parameter a value, or to bring one into a Component.
func restrictedPolicy(selector nsmeta.Selector) []client.Object {
	spec := admissionv1.ValidatingAdmissionPolicySpec{
		MatchConstraints: everyNamespaceWrite(),
		MatchConditions:  []admissionv1.MatchCondition{{Name: "has-restricted", Expression: hasRestricted}},
		Variables: []admissionv1.Variable{
			{Name: "labels", Expression: fmt.Sprintf(nowAndBefore, "labels")},
			{Name: "annotations", Expression: fmt.Sprintf(nowAndBefore, "annotations")},
			{Name: "selected", Expression: fmt.Sprintf("variables.labels.map(labels, %s &&\n  %s)", selector.LabelsExpression(), componentSelects("labels"))},
			{Name: "comesIn", Expression: comesIn},
			{Name: "claims", Expression: fmt.Sprintf(claims, fmt.Sprintf(valueOf, 0), fmt.Sprintf(valueOf, 1))},
			// Type checking would warn of params in a message while it does not know the CRD yet.
			{Name: "component", Expression: "string(params.metadata.name)"},
			{Name: "administrator", Expression: isAdministrator},
		},
	}
	// One expression can afford only two questions to the authorizer, so each value has its own.
	for i := range render.MaxRestrictedParameters {
		spec.Validations = append(spec.Validations, admissionv1.Validation{
			Expression: fmt.Sprintf(mayUse, i), MessageExpression: fmt.Sprintf(mayNotUse, i), Reason: new(metav1.StatusReasonForbidden),
			// For a value that is too long to quote, or has several lines.
			Message: "the value of a restricted parameter takes the verb use on parameters/NAME in the group nsonboard.dev",
		})
	}
	// Each evaluation converts the whole Namespace, even one that stops at the match condition.
	return forEachComponent(registrationName+"-restricted", map[string]string{v1alpha1.LabelRestricted: "true"}, spec)
}
