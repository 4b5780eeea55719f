{{- /* Rights on named objects, in one Role for each namespace that holds some, and a ClusterRole for those in none. */ -}}
{{- $rules := dict -}}
{{- $read := list "get" "list" "watch" -}}
{{- range $grant := list
      (dict "objects" .Values.rbac.impersonate "resource" "serviceaccounts" "verbs" (list "impersonate"))
      (dict "objects" .Values.rbac.copySources "resource" "secrets" "verbs" $read "all" "*")
      (dict "objects" .Values.rbac.lookups "verbs" $read "all" "*") -}}
  {{- range $grant.objects -}}
    {{- $rule := dict "apiGroups" (list (.apiGroup | default "")) "resources" (list (.resource | default $grant.resource)) "verbs" $grant.verbs -}}
    {{- if ne .name (get $grant "all") }}{{ $_ := set $rule "resourceNames" (list .name) }}{{ end -}}
    {{- $namespace := .namespace | default "" -}}
    {{- $_ := set $rules $namespace (append (get $rules $namespace | default list) $rule) -}}
  {{- end -}}
{{- end -}}
{{- range $namespace, $list := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ ternary "ClusterRole" "Role" (empty $namespace) }}
metadata:
  name: nsonboard-named
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
rules: {{- toYaml $list | nindent 2 }}
---
{{ include "nsonboard.binding" (dict "root" $ "name" "nsonboard-named" "namespace" $namespace) }}
{{- end }}
