{{- /* The same objects as package webhook makes, which a test checks. */ -}}
{{- define "nsonboard.webhookMetadata" -}}
labels: {{- include "nsonboard.labels" . | nindent 2 }}
annotations:
  cert-manager.io/inject-ca-from: {{ .Release.Namespace }}/nsonboard
  # AKS would rewrite the selectors, and then the next upgrade conflicts.
  admissions.enforcer/disabled: "true"
{{- end -}}
{{- $service := printf "name: nsonboard, namespace: %q" .Release.Namespace -}}
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  # The API server calls webhooks in the order of their configurations' names.
  name: 0-nsonboard
  {{- include "nsonboard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: early-pods.nsonboard.dev
    clientConfig:
      service: { {{- $service }}, path: /early-pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: closed}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: nsonboard
  {{- include "nsonboard.webhookMetadata" . | nindent 2 }}
    nsonboard.dev/exclude: {{ include "nsonboard.excluded" . | quote }}
webhooks:
  {{- /* The list is the same for all values: cert-manager owns each entry's caBundle, so an upgrade cannot remove one. */}}
  - name: namespaces.nsonboard.dev
    clientConfig:
      service: { {{- $service }}, path: /namespaces}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [namespaces], operations: [CREATE, UPDATE], scope: "*"}
    objectSelector: {{ include "nsonboard.objectSelector" . }}
    {{- if eq .Values.webhook.failurePolicy "Fail" }}
    # Excluded namespaces stay writable during an outage.
    matchConditions:
      - name: not-excluded
        expression: {{ print "!" (include "nsonboard.isExcluded" .) | quote }}
    {{- end }}
    failurePolicy: {{ .Values.webhook.failurePolicy }}
    sideEffects: NoneOnDryRun
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
  - name: pods.nsonboard.dev
    clientConfig:
      service: { {{- $service }}, path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: closed}
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
  # For a few seconds after a gate opens, a pod that was already on its way still gets the new defaults.
  - name: late-pods.nsonboard.dev
    clientConfig:
      service: { {{- $service }}, path: /pods}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: open}
    failurePolicy: Ignore
    sideEffects: None
    timeoutSeconds: 2
    admissionReviewVersions: [v1]
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: nsonboard
  {{- include "nsonboard.webhookMetadata" . | nindent 2 }}
webhooks:
  - name: components.nsonboard.dev
    clientConfig:
      service: { {{- $service }}, path: /components}
    rules:
      - {apiGroups: [nsonboard.dev], apiVersions: [v1alpha1], resources: [components], operations: [CREATE, UPDATE, DELETE], scope: "*"}
    matchConditions:
      - name: spec-changes
        expression: request.operation != 'UPDATE' || object.spec != oldObject.spec
    failurePolicy: Fail
    sideEffects: None
    timeoutSeconds: 10
    admissionReviewVersions: [v1]
---
{{- $annotation := "(%[1]s == null ? '' : %[1]s.metadata.?annotations[?'nsonboard.dev/%[2]s'].orValue(''))" }}
{{- $gate := "(%[1]s == null ? '' : %[1]s.metadata.?labels[?'nsonboard.dev/gate'].orValue(''))" }}
{{- $rules := list }}
{{- range list "paused" "restoring" "parts" "requested-by" }}
{{- $also := ternary ", request.userInfo.username" "" (eq . "requested-by") }}
{{- $unless := printf "%s in ['', %s%s]" (printf $annotation "object" .) (printf $annotation "oldObject" .) $also }}
{{- $rules = append $rules (dict "unless" $unless "what" (print "set the annotation nsonboard.dev/" .)) }}
{{- end }}
{{- $sameGate := printf "oldObject == null || %s == %s" (printf $gate "object") (printf $gate "oldObject") }}
{{- $rules = append $rules (dict "unless" $sameGate "what" "change the label nsonboard.dev/gate") }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsonboard
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    # The defaults are spelled out: this field is replaced whole, so they would show as drift.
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
    - name: refused
      expression: >-
        !({{ range $i, $rule := $rules }}{{ if $i }} && {{ end }}({{ $rule.unless }}){{ end }}) && !{{ include "nsonboard.isAdministrator" . }}
  validations:
    {{- range $rules }}
    - expression: {{ quote .unless }}
      reason: Forbidden
      message: only someone who may update Components can {{ .what }}
    {{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsonboard
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  policyName: nsonboard
  validationActions: [Deny]
---
# A pod that set out while the gate was closed, and that no webhook has sent back, is refused.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsonboard-early-pods
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector:
      matchLabels: {nsonboard.dev/early: "true"}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  validations:
    - expression: "false"
      reason: Forbidden
      message: the pod set out before its namespace was ready; create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsonboard-early-pods
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  policyName: nsonboard-early-pods
  validationActions: [Deny]
---
{{- $defaulted := "(!has(limit.%[1]s) || limit.%[1]s.all(name, has(c.resources) && has(c.resources.%[2]s) && name in c.resources.%[2]s))" }}
# Where late-pods.nsonboard.dev cannot be reached, a pod that has missed its defaults is refused.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: nsonboard-late-pods
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector:
      matchLabels: {nsonboard.dev/gate: open}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE], scope: "*"}
  validations:
    - expression: >-
        object.metadata.?annotations[?'nsonboard.dev/released-at'].hasValue() || !has(params.spec.limits) ||
        params.spec.limits.all(limit, limit.type != 'Container' || object.spec.containers.all(c,
        {{ printf $defaulted "default" "limits" }} && {{ printf $defaulted "defaultRequest" "requests" }}))
      reason: Forbidden
      message: the pod set out before its namespace's LimitRange was there; create it again
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: nsonboard-late-pods
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  policyName: nsonboard-late-pods
  validationActions: [Deny]
  paramRef:
    selector:
      matchExpressions: [{key: nsonboard.dev/component, operator: Exists}]
    parameterNotFoundAction: Allow
