{{- /* Rights on named objects, in one Role for each namespace that holds some. */ -}}
{{- $rules := dict -}}
{{- range $grant := list
      (dict "objects" .Values.rbac.impersonate "resource" "serviceaccounts" "verbs" (list "impersonate"))
      (dict "objects" .Values.rbac.copySources "resource" "secrets" "verbs" (list "get" "list" "watch")) -}}
  {{- range $grant.objects -}}
    {{- $rule := dict "apiGroups" (list "") "resources" (list $grant.resource) "resourceNames" (list .name) "verbs" $grant.verbs -}}
    {{- $_ := set $rules .namespace (append (get $rules .namespace | default list) $rule) -}}
  {{- end -}}
{{- end -}}
{{- range $namespace, $list := $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: nsonboard-named
  namespace: {{ quote $namespace }}
  labels: {{- include "nsonboard.labels" $ | nindent 4 }}
rules: {{- toYaml $list | nindent 2 }}
---
{{ include "nsonboard.binding" (dict "root" $ "name" "nsonboard-named" "namespace" $namespace) }}
{{- end }}
