{{- if .Values.flowSchema.enabled }}
{{- range $i, $flow := list
      (dict "name" "nsonboard-lease" "level" "leader-election" "groups" (list "coordination.k8s.io") "resources" (list "leases") "verbs" (list "*"))
      (dict "name" "nsonboard-admission" "level" "workload-high" "groups" (list "" "authorization.k8s.io" "nsonboard.dev")
        "resources" (list "namespaces" "subjectaccessreviews" "components") "verbs" (list "get" "list" "watch" "create"))
      (dict "name" "nsonboard" "level" .Values.flowSchema.priorityLevel "groups" (list "*") "resources" (list "*") "verbs" (list "*")) }}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: {{ $flow.name }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
spec:
  # Ahead of Kubernetes' own for ServiceAccounts, which is at 9000.
  matchingPrecedence: {{ add 1000 $i }}
  priorityLevelConfiguration: {name: {{ quote $flow.level }}}
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {namespace: {{ quote $.Release.Namespace }}, name: nsonboard}
      resourceRules:
        - {apiGroups: {{ toJson $flow.groups }}, resources: {{ toJson $flow.resources }}, verbs: {{ toJson $flow.verbs }}, clusterScope: true, namespaces: ["*"]}
{{- end }}
{{- end }}
