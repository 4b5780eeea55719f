# It takes a right to give a restricted parameter a value, or to bring one into a Component, which is params.
# The policy fails open, so nothing here loops over a tenant's keys: enough of them would pass the cost limit.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard-restricted}
spec:
  # Fail would refuse every write of a namespace while the CRD is not served.
  failurePolicy: Ignore
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [CREATE, UPDATE]
        scope: "*"
  matchConditions:
    - name: has-restricted
      expression: params.spec.?parameters.orValue([]).exists(p, p.?restricted.orValue(false))
  variables:
    # In each list of two, 0 is the namespace as asked for, and 1 as stored.
    - name: labels
      expression: |-
        [object, oldObject].map(o, o == null ? {} : o.metadata.?labels.orValue({}))
    - name: annotations
      expression: |-
        [object, oldObject].map(o, o == null ? {} : o.metadata.?annotations.orValue({}))
    # Whether the server and the Component both select it. If the enabled label is neither true nor false,
    # the phase label answers.
    - name: selected
      expression: |-
        variables.labels.map(labels, ($(hasCustomSelector) ||
          labels[?'nsonboard.dev/enabled'].orValue('false').lowerAscii() == 'true' ||
          labels[?'nsonboard.dev/enabled'].orValue('false').lowerAscii() != 'false' &&
          labels[?'nsonboard.dev/phase'].orValue('Removing') != 'Removing') &&
          params.spec.?namespaceSelector.matchLabels.orValue({}).all(key,
            labels[?key] == optional.of(params.spec.namespaceSelector.matchLabels[key])) &&
          [dyn($(selectorTerms)), dyn(params.spec.?namespaceSelector.matchExpressions.orValue([]))].all(terms,
            terms.all(term, (term.operator in ['In', 'Exists']) == (labels[?term.key].hasValue() &&
              (term.operator.contains('Exist') || labels[?term.key].value() in term.values)))))
    # Whether the request may bring it into the Component. A policy cannot evaluate match, so any change of
    # what that reads might, unless the part records a digest of its inputs. One whose match fails has none.
    - name: comesIn
      expression: |-
        variables.selected[0] && (!variables.selected[1] ||
          ((params.spec.?match.orValue('').contains('labels') && variables.labels[0] != variables.labels[1]) ||
          (params.spec.?match.orValue('').contains('annotations') &&
            variables.annotations[0] != variables.annotations[1])) &&
          !variables.annotations[1][?'nsonboard.dev/parts'].orValue('')
            .matches('(^|,)' + params.metadata.name + '=[0-9a-z]+[.][0-9a-f]'))
    # The values that take a right.
    - name: claims
      expression: |-
        params.spec.parameters.filter(p, p.?restricted.orValue(false) &&
          [p.?label.orValue('') != '' ? variables.labels[0][?p.label] : variables.annotations[0][?p.annotation]]
          .exists(value, value.hasValue() && value != p.?default && (value !=
            (p.?label.orValue('') != '' ? variables.labels[1][?p.label] : variables.annotations[1][?p.annotation]) ||
            variables.comesIn)))
        .map(p, {'name': string(p.name), 'value': string(
          (p.?label.orValue('') != '' ? variables.labels[0][?p.label] : variables.annotations[0][?p.annotation])
          .value())})
    - name: refusals
      expression: |-
        variables.claims.map(claim, 'parameter ' + claim.name + ' of Component ' + params.metadata.name +
          ' is restricted: ' + request.userInfo.username + ' lacks the verb use on parameters/' + claim.name +
          ' in the group nsonboard.dev for the value "')
    - name: administrator
      expression: authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
  # One expression can afford only two questions to the authorizer, so each of a Component's eight values has its own.
  validations:
    - <<: &refusal
        reason: Forbidden
        # For a value that is too long to quote, or has several lines.
        message: the value of a restricted parameter takes the verb use on parameters/NAME in the group nsonboard.dev
      expression: size(variables.claims) <= 0 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[0].name)
        .name(variables.claims[0].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[0] + variables.claims[0].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 1 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[1].name)
        .name(variables.claims[1].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[1] + variables.claims[1].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 2 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[2].name)
        .name(variables.claims[2].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[2] + variables.claims[2].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 3 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[3].name)
        .name(variables.claims[3].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[3] + variables.claims[3].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 4 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[4].name)
        .name(variables.claims[4].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[4] + variables.claims[4].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 5 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[5].name)
        .name(variables.claims[5].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[5] + variables.claims[5].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 6 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[6].name)
        .name(variables.claims[6].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[6] + variables.claims[6].value + '"'
    - <<: *refusal
      expression: size(variables.claims) <= 7 ||
        authorizer.group('nsonboard.dev').resource('parameters').subresource(variables.claims[7].name)
        .name(variables.claims[7].value).check('use').allowed() || variables.administrator
      messageExpression: variables.refusals[7] + variables.claims[7].value + '"'
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard-restricted}
spec:
  policyName: nsonboard-restricted
  validationActions: [Deny]
  paramRef:
    # Each evaluation converts the whole Namespace, even one that stops at the match condition.
    selector:
      matchLabels: {nsonboard.dev/restricted: "true"}
    parameterNotFoundAction: Allow
