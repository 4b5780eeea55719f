apiVersion: v1
kind: ServiceAccount
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
  {{- with .Values.serviceAccountAnnotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsonboard
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
rules:
  # Its own work.
  - {apiGroups: [""], resources: [namespaces], verbs: [get, list, watch]}
  - {apiGroups: [""], resources: [namespaces/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create, patch]}
  - {apiGroups: [nsonboard.dev], resources: [components], verbs: [get, list, watch, patch, update]}
  - {apiGroups: [nsonboard.dev], resources: [components/status], verbs: [patch, update]}
  - {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], resourceNames: [components.nsonboard.dev], verbs: [get]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingadmissionpolicies, mutatingadmissionpolicybindings]
    resourceNames: [nsonboard-gate]
    verbs: [get]
  {{- with .Values.components }}
  - {apiGroups: [nsonboard.dev], resources: [components], verbs: [create], resourceNames: {{ keys . | sortAlpha | toJson }}}
  {{- end }}
  # What Components may provision.
  {{- $manage := "[get, list, watch, create, patch, delete]" }}
  - {apiGroups: [""], resources: [serviceaccounts, limitranges, resourcequotas, configmaps], verbs: {{ $manage }}}
  - {apiGroups: [networking.k8s.io], resources: [networkpolicies], verbs: {{ $manage }}}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: {{ $manage }}}
  {{- /* With no resourceNames the rule would cover every role. */}}
  {{- with .Values.rbac.bindableClusterRoles }}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], verbs: [bind], resourceNames: {{ toJson . }}}
  {{- end }}
  {{- range .Values.rbac.extraRules }}
  - {{ toJson . }}
  {{- end }}
---
{{ include "nsonboard.binding" (dict "root" . "name" "nsonboard") }}
{{- if has "nsonboard-secrets" .Values.rbac.bindableClusterRoles }}
---
# For a Component to bind in the namespaces where Secrets are made.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsonboard-secrets
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: {{ $manage }}}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsonboard-aggregated
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {nsonboard.dev/aggregate-to-nsonboard: "true"}
---
{{ include "nsonboard.binding" (dict "root" . "name" "nsonboard-aggregated") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete]}
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
  {{- with .Values.rbac.hookSecrets }}
  - {apiGroups: [""], resources: [secrets], verbs: [get], resourceNames: {{ toJson . }}}
  {{- end }}
---
{{ include "nsonboard.binding" (dict "root" . "name" "nsonboard" "namespace" .Release.Namespace) }}
---
# For tenants, to be bound in this namespace.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: nsonboard-explain
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [nsonboard-explain], verbs: [get]}
{{- with .Values.rbac.explainGroups }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: nsonboard-explain
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nsonboard-explain}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
