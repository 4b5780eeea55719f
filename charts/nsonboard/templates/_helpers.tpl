{{/* There is one nsonboard in a cluster, so names do not depend on the release. */}}

{{- define "nsonboard.labels" -}}
{{- toYaml (merge (dict
      "app.kubernetes.io/name" "nsonboard"
      "app.kubernetes.io/instance" .Release.Name
      "app.kubernetes.io/version" .Chart.AppVersion
      "app.kubernetes.io/managed-by" .Release.Service
      "helm.sh/chart" (printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_"))
    .Values.commonLabels) -}}
{{- end }}

{{/* The labels of the pods with one job: (list $ "server"). */}}
{{- define "nsonboard.podLabels" -}}
{{- $root := first . -}}
{{- toYaml (merge (dict "app.kubernetes.io/component" (last .))
    (include "nsonboard.labels" $root | fromYaml) $root.Values.podLabels) -}}
{{- end }}

{{- define "nsonboard.serverSelector" -}}
app.kubernetes.io/name: nsonboard
app.kubernetes.io/component: server
{{- end }}

{{/* The chart's labels and some more: (list $ .labels). */}}
{{- define "nsonboard.labelsWith" -}}
{{- toYaml (merge (include "nsonboard.labels" (first .) | fromYaml) (last .)) -}}
{{- end }}

{{/* What the server's and the jobs' pods have in common. */}}
{{- define "nsonboard.pod" -}}
enableServiceLinks: false
securityContext: {{ toJson .Values.podSecurityContext }}
{{- range $field, $value := pick .Values "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" }}
{{- if $value }}
{{ $field }}: {{ toJson $value }}
{{- end }}
{{- end }}
{{- end }}

{{- define "nsonboard.container" -}}
{{- with .Values.image -}}
{{- $tag := .tag | default $.Chart.AppVersion -}}
{{- /* A number from a values file is a float, which would print with an exponent. */ -}}
{{- if kindIs "float64" $tag }}{{ $tag = int64 $tag }}{{ end -}}
image: {{ printf "%s%s" .repository (ternary (printf ":%v" $tag) (printf "@%s" .digest) (empty .digest)) | quote }}
imagePullPolicy: {{ .pullPolicy }}
{{- end }}
securityContext: {{ toJson .Values.securityContext }}
terminationMessagePolicy: FallbackToLogsOnError
{{- end }}

{{- define "nsonboard.jobResources" -}}
{requests: {cpu: 10m, memory: 32Mi}, limits: {memory: 256Mi}}
{{- end }}

{{/* The selector value as --selector takes it. */}}
{{- define "nsonboard.selectorFlag" -}}
{{- $terms := list -}}
{{- range $key, $value := .Values.selector.matchLabels -}}
  {{- $terms = append $terms (printf "%s=%s" $key $value) -}}
{{- end -}}
{{- range .Values.selector.matchExpressions -}}
  {{- if eq .operator "Exists" -}}
    {{- $terms = append $terms .key -}}
  {{- else if eq .operator "DoesNotExist" -}}
    {{- $terms = append $terms (print "!" .key) -}}
  {{- else -}}
    {{- $terms = append $terms (printf "%s %s (%s)" .key (lower .operator) (join "," .values)) -}}
  {{- end -}}
{{- end -}}
{{- join "," $terms -}}
{{- end }}

{{/* A binding of the role of the same name to the server: (dict "root" $ "name" … "namespace" …). */}}
{{- define "nsonboard.binding" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "nsonboard.labels" .root | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }}}
subjects:
  - {kind: ServiceAccount, name: nsonboard, namespace: {{ quote .root.Release.Namespace }}}
{{- end }}
