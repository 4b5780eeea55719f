# Closes a new namespace's gate with no webhook. It runs once for each Component, which is params.
apiVersion: admissionregistration.k8s.io/$(mutatingVersion)
kind: MutatingAdmissionPolicy
metadata: {name: nsonboard-gate}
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
    - name: holds-pods
      expression: |-
        params.spec.?holdPods.orValue(false) && !has(params.metadata.deletionTimestamp) &&
          params.spec.?namespaceSelector.matchLabels.orValue({}).all(key,
            object.metadata.?labels[?key] == optional.of(params.spec.namespaceSelector.matchLabels[key])) &&
          params.spec.?namespaceSelector.matchExpressions.orValue([]).all(term,
            (term.operator in ['In', 'Exists']) == (object.metadata.?labels[?term.key].hasValue() &&
              (term.operator.contains('Exist') || object.metadata.?labels[?term.key].value() in term.values)))
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          [JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1gate',
            value: object.metadata.?annotations[?'nsonboard.dev/parts'].hasValue() &&
              authorizer.group('nsonboard.dev').resource('components').check('update').allowed() ? 'restoring' : 'closed'}]
---
apiVersion: admissionregistration.k8s.io/$(mutatingVersion)
kind: MutatingAdmissionPolicyBinding
metadata: {name: nsonboard-gate}
spec:
  policyName: nsonboard-gate
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
