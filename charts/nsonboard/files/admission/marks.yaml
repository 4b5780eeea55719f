# Guards the marks that a tenant could gain from. It sees a request as the webhook has left it.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: nsonboard}
spec:
  failurePolicy: Fail
  # Every policy spells out these defaults: the field is replaced whole, so they would show as drift.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        # The subresources can change labels and annotations too.
        resources: [namespaces, namespaces/status, namespaces/finalize]
        operations: [CREATE, UPDATE]
        scope: "*"
  # The whole rule is here, as a request that stops here is converted for CEL once, and not three times.
  matchConditions:
    - name: refused
      expression: |-
        (['paused', 'restoring', 'restored-from', 'patched', 'parts', 'requested-by'].exists(name,
          !(object.metadata.?annotations[?('nsonboard.dev/' + name)].orValue('') in ['',
            oldObject == null ? '' : oldObject.metadata.?annotations[?('nsonboard.dev/' + name)].orValue(''),
            name == 'requested-by' ? request.userInfo.username : ''])) ||
        oldObject != null && object.metadata.?labels[?'nsonboard.dev/gate'].orValue('') !=
          oldObject.metadata.?labels[?'nsonboard.dev/gate'].orValue('')) &&
        !authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
  # The rest only chooses the message. A match condition cannot use a variable.
  variables:
    - name: forged
      expression: |-
        ['paused', 'restoring', 'restored-from', 'patched', 'parts', 'requested-by'].filter(name,
          !(object.metadata.?annotations[?('nsonboard.dev/' + name)].orValue('') in ['',
            oldObject == null ? '' : oldObject.metadata.?annotations[?('nsonboard.dev/' + name)].orValue(''),
            name == 'requested-by' ? request.userInfo.username : '']))
  validations:
    - expression: "false"
      reason: Forbidden
      messageExpression: |-
        'only someone who may update Components can ' + (size(variables.forged) == 0 ?
          'change the label nsonboard.dev/gate' : 'set the annotation nsonboard.dev/' + variables.forged[0])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: nsonboard}
spec:
  policyName: nsonboard
  validationActions: [Deny]
