{{- /* These stamp and gate a new namespace while the webhook is away. Package webhook makes the same, which a test checks. */ -}}
{{- $version := "" -}}
{{- range list "v1beta1" "v1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end -}}
{{- end -}}
{{- if $version }}
{{- range list "stamp" "gate" }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  name: nsonboard-{{ . }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
spec:
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {{ include "nsonboard.objectSelector" $ }}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE], scope: "*"}
  matchConditions:
    {{- if eq . "gate" }}
    - name: holds-pods
      expression: |-
        params.spec.?holdPods.orValue(false) && !has(params.metadata.deletionTimestamp) &&
          {{- include "nsonboard.componentSelects" "object.metadata.?labels" | nindent 10 }}
    {{- end }}
    - name: opts-in
      expression: >-
        !{{ include "nsonboard.isExcluded" $ }}
        {{- if not (include "nsonboard.selectorFlag" $) }} && object.metadata.labels['nsonboard.dev/enabled'].lowerAscii() == 'true'{{ end }}
  {{- if eq . "gate" }}
  paramKind: {apiVersion: nsonboard.dev/v1alpha1, kind: Component}
  {{- else }}
  variables:
    - name: trusted
      expression: >-
        object.metadata.?annotations[?'nsonboard.dev/requested-by'].hasValue() && {{ include "nsonboard.isAdministrator" $ }}
  {{- end }}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: |-
          {{- if eq . "gate" }}
          [JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1gate', value: 'closed'}]
          {{- else }}
          [JSONPatch{op: 'add', path: '/metadata/labels/nsonboard.dev~1phase', value: 'Pending'}] + (variables.trusted ? [] :
            (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}]) +
            ['requested-at', 'onboarding-id', 'parts'].filter(key, object.metadata.?annotations[?('nsonboard.dev/' + key)].hasValue())
              .map(key, JSONPatch{op: 'remove', path: '/metadata/annotations/nsonboard.dev~1' + key}) +
            [JSONPatch{op: 'add', path: '/metadata/annotations/nsonboard.dev~1requested-by', value: request.userInfo.username}])
          {{- end }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: nsonboard-{{ . }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
spec:
  policyName: nsonboard-{{ . }}
  {{- if eq . "gate" }}
  paramRef: {selector: {}, parameterNotFoundAction: Allow}
  {{- end }}
{{- end }}
{{- end }}
