{{- /*
Components are not objects of the release. On a first install their CRD and their webhook do not
exist yet, and uninstalling would delete them, and with them all that they provisioned.
*/ -}}
{{- if .Values.components }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: nsonboard-components
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
data:
  components.yaml: {{ toYaml .Values.components | quote }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: nsonboard-components
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
  annotations:
    helm.sh/hook: post-install,post-upgrade,post-rollback
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    # Flux knows no hooks, and a Job can't be edited.
    kustomize.toolkit.fluxcd.io/force: enabled
spec:
  # The command itself waits out errors that pass.
  backoffLimit: 0
  ttlSecondsAfterFinished: 3600
  template:
    metadata:
      labels: {{- include "nsonboard.podLabels" (list . "components") | nindent 8 }}
      annotations:
        nsonboard.dev/checksum: {{ toYaml .Values.components | sha256sum }}
    spec:
      serviceAccountName: nsonboard
      restartPolicy: Never
      {{- include "nsonboard.pod" . | nindent 6 }}
      containers:
        - name: apply
          {{- include "nsonboard.container" . | nindent 10 }}
          args: [chart-hook, apply, /etc/nsonboard/components.yaml]
          resources: {{ include "nsonboard.jobResources" . }}
          volumeMounts:
            - {name: components, mountPath: /etc/nsonboard, readOnly: true}
      volumes:
        - name: components
          configMap: {name: nsonboard-components}
{{- end }}
