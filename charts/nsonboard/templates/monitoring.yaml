{{- with .Values.monitoring }}
{{- if .serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: nsonboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "nsonboard.labelsWith" (list $ .serviceMonitor.labels) | nindent 4 }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: nsonboard}
  endpoints:
    - {port: metrics, interval: {{ .serviceMonitor.interval }}}
{{- end }}
{{- if .alerts.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: nsonboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "nsonboard.labelsWith" (list $ .alerts.labels) | nindent 4 }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- if .dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: nsonboard-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{- include "nsonboard.labelsWith" (list $ .dashboard.labels) | nindent 4 }}
  annotations:
    kustomize.toolkit.fluxcd.io/substitute: disabled
data: {{- ($.Files.Glob "files/dashboard.json").AsConfig | nindent 2 }}
{{- end }}
{{- end }}
