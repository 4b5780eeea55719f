{{- /*
The policies behind restricted and protect. Package webhook makes the same and explains them, which a test checks.
They fail open, or they would refuse every request that they match while the CRD is not served.
*/ -}}
{{- $value := "(p.?label.orValue('') != '' ? variables.labels[%[1]d][?p.label] : variables.annotations[%[1]d][?p.annotation])" -}}
{{- $now := printf $value 0 -}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsonboard-restricted
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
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
    {{- range list "labels" "annotations" }}
    - name: {{ . }}
      expression: |-
        [object, oldObject].map(o, o == null ? {} : o.metadata.?{{ . }}.orValue({}))
    {{- end }}
    - name: selected
      expression: |-
        variables.labels.map(labels, {{ include "nsonboard.labelsOptIn" . }} &&
          {{- include "nsonboard.componentSelects" "labels" | nindent 10 }})
    - name: comesIn
      expression: |-
        variables.selected[0] && (!variables.selected[1] ||
          ((params.spec.?match.orValue('').contains('labels') && variables.labels[0] != variables.labels[1]) ||
          (params.spec.?match.orValue('').contains('annotations') && variables.annotations[0] != variables.annotations[1])) &&
          !variables.annotations[1][?'nsonboard.dev/parts'].orValue('').matches('(^|,)' + params.metadata.name + '=[0-9a-z]+[.][0-9a-f]'))
    - name: claims
      expression: |-
        params.spec.parameters.filter(p, p.?restricted.orValue(false) && {{ $now }}.hasValue() &&
          {{ $now }} != p.?default && ({{ $now }} != {{ printf $value 1 }} || variables.comesIn))
          .map(p, {'name': string(p.name), 'value': string({{ $now }}.value())})
    - name: component
      expression: string(params.metadata.name)
    - name: administrator
      expression: {{ include "nsonboard.isAdministrator" . }}
  validations:
    {{- range until 8 }}
    {{- $claim := printf "variables.claims[%d]" . }}
    - expression: |-
        size(variables.claims) <= {{ . }} || authorizer.group('nsonboard.dev').resource('parameters')
          .subresource({{ $claim }}.name).name({{ $claim }}.value).check('use').allowed() || variables.administrator
      reason: Forbidden
      messageExpression: |-
        'parameter ' + {{ $claim }}.name + ' of Component ' + variables.component + ' is restricted: ' +
          request.userInfo.username + ' lacks the verb use on parameters/' + {{ $claim }}.name +
          ' in the group nsonboard.dev for the value "' + {{ $claim }}.value + '"'
      message: the value of a restricted parameter takes the verb use on parameters/NAME in the group nsonboard.dev
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsonboard-protect
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {nsonboard.dev/protected: "true"}
    resourceRules:
      - {apiGroups: ["*"], apiVersions: ["*"], resources: ["*"], operations: [UPDATE, DELETE], scope: "*"}
  matchConditions:
    - name: owned
      expression: |-
        oldObject.metadata.?annotations[?'nsonboard.dev/owner'].orValue('') ==
          params.metadata.name + '/' + oldObject.metadata.?namespace.orValue('') + '/' +
          request.kind.kind + (request.kind.group == '' ? '' : '.' + request.kind.group) + '/' + oldObject.metadata.name
  validations:
    - expression: |-
        has(oldObject.metadata.deletionTimestamp) ||
          request.userInfo.username.matches('^system:(kube-controller-manager$|kube-scheduler$|node:|serviceaccount:kube-system:)') ||
          (has(params.spec.serviceAccountRef) && request.userInfo.username ==
          'system:serviceaccount:' + params.spec.serviceAccountRef.namespace + ':' + params.spec.serviceAccountRef.name) ||
          {{ include "nsonboard.isAdministrator" . }}
      reason: Forbidden
      messageExpression: |-
        request.kind.kind + ' ' + oldObject.metadata.name + ' is protected by Component ' + params.metadata.name +
          ': only someone who may update Components can change or delete it'
{{- range $policy, $selector := dict "restricted" (dict "matchLabels" (dict "nsonboard.dev/restricted" "true")) "protect" dict }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsonboard-{{ $policy }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
spec:
  policyName: nsonboard-{{ $policy }}
  validationActions: [Deny]
  paramRef: {selector: {{ toJson $selector }}, parameterNotFoundAction: Allow}
{{- end }}
