{{- /* Once the server is gone, nothing else would take its finalizer off the Components. */ -}}
{{- define "nsonboard.uninstallMetadata" -}}
name: nsonboard-uninstall
labels: {{- include "nsonboard.labels" . | nindent 2 }}
annotations:
  helm.sh/hook: post-delete
  helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end -}}
{{- /* Argo CD before 3.4 waits for ever on a cluster-scoped hook. So these are kept, and the job deletes them. */ -}}
{{- define "nsonboard.uninstallRightsMetadata" -}}
name: nsonboard-uninstall
labels: {{- include "nsonboard.labels" . | nindent 2 }}
annotations:
  helm.sh/resource-policy: keep
  argocd.argoproj.io/sync-options: Delete=false
{{- end -}}
{{- $subject := dict "kind" "ServiceAccount" "name" "nsonboard-uninstall" "namespace" .Release.Namespace -}}
apiVersion: v1
kind: ServiceAccount
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nsonboard.uninstallMetadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  {{- include "nsonboard.uninstallRightsMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [nsonboard.dev], resources: [components], verbs: [list, patch]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [nsonboard-uninstall], verbs: [get, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterrolebindings], resourceNames: [nsonboard-uninstall], verbs: [get, patch, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  {{- include "nsonboard.uninstallRightsMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nsonboard-uninstall}
subjects: [{{ toJson $subject }}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nsonboard.uninstallMetadata" . | nindent 2 }}
rules:
  - {apiGroups: [apps], resources: [deployments], resourceNames: [nsonboard], verbs: [get]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nsonboard.uninstallMetadata" . | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nsonboard-uninstall}
subjects: [{{ toJson $subject }}]
---
apiVersion: batch/v1
kind: Job
metadata:
  namespace: {{ quote .Release.Namespace }}
  {{- include "nsonboard.uninstallMetadata" . | nindent 2 }}
    helm.sh/hook-weight: "1"
    helm.sh/hook-output-log-policy: hook-failed
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "nsonboard.podLabels" (list . "uninstall") | nindent 8 }}
    spec:
      serviceAccountName: nsonboard-uninstall
      restartPolicy: Never
      {{- include "nsonboard.pod" . | nindent 6 }}
      containers:
        - name: release
          {{- include "nsonboard.container" . | nindent 10 }}
          args: [chart-hook, release, {{ quote .Release.Namespace }}]
          resources: {{ include "nsonboard.jobResources" . }}
