# Stamps a new namespace with no webhook. CEL has no time and no random id, so the webhook or the leader adds those.
# The API server gives every namespace a label before this runs.
apiVersion: admissionregistration.k8s.io/$(mutatingVersion)
kind: MutatingAdmissionPolicy
metadata: {name: nsonboard-stamp}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: $(objectSelector)
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE], scope: "*"}
  matchConditions:
    - name: opts-in
      expression: >-
        !object.metadata.?name.orValue(object.metadata.?generateName.orValue('') + '#####')
        .matches('$(excludedPattern)') &&
        ($(hasCustomSelector) || object.metadata.labels['nsonboard.dev/enabled'].lowerAscii() == 'true')
  variables:
    - name: trusted
      expression: >-
        object.metadata.?annotations[?'nsonboard.dev/requested-by'].hasValue() &&
        authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          [JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1phase', value: 'Pending'}] +
          (variables.trusted ? [] :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
            ['requested-at', 'onboarding-id', 'parts', 'patched']
              .filter(key, object.metadata.?annotations[?('nsonboard.dev/' + key)].hasValue())
              .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/nsonboard.dev~1' + key}) +
            [JSONPatch{op: 'add', path: '/metadata/annotations/nsonboard.dev~1requested-by',
              value: request.userInfo.username}])
---
apiVersion: admissionregistration.k8s.io/$(mutatingVersion)
kind: MutatingAdmissionPolicyBinding
metadata: {name: nsonboard-stamp}
spec:
  policyName: nsonboard-stamp
