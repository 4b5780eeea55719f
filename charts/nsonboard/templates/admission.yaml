{{- /*
The webhooks and the admission policies are in files/admission, where `nsonboard serve --install` reads them too.
This fills in their $(placeholders), as webhook/registration.go does from the flags.
*/ -}}
{{- $selectorFlag := include "nsonboard.selectorFlag" . -}}
{{- $selector := .Values.selector -}}
{{- if not $selectorFlag -}}
  {{- $selector = dict "matchExpressions" (list (dict "key" "nsonboard.dev/enabled" "operator" "Exists")) -}}
{{- else if eq $selectorFlag "kubernetes.io/metadata.name" -}}
  {{- /* A namespace with generateName does not have that label yet. */ -}}
  {{- $selector = dict -}}
{{- end -}}

{{- /* The selector as CEL data. The values of a CEL map must have one type. */ -}}
{{- $term := "{'key': dyn(%q), 'operator': dyn(%q), 'values': dyn(%s)}" -}}
{{- $terms := list -}}
{{- range $key, $value := $selector.matchLabels -}}
  {{- $terms = append $terms (printf $term $key "In" (toJson (list $value))) -}}
{{- end -}}
{{- range $selector.matchExpressions -}}
  {{- $terms = append $terms (printf $term .key .operator (toJson .values)) -}}
{{- end -}}

{{- $files := "files/admission/*.yaml" -}}
{{- $mutatingVersion := "" -}}
{{- range list "v1beta1" "v1" -}}
  {{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) -}}
    {{- $files = "files/admission/**.yaml" -}}
    {{- $mutatingVersion = . -}}
  {{- end -}}
{{- end -}}

{{- $excluded := concat (list "kube-system" .Release.Namespace) .Values.exclude -}}
{{- range $path, $_ := .Files.Glob $files -}}
  {{- $text := $.Files.Get $path
        | replace "$(namespace)" $.Release.Namespace
        | replace "$(objectSelector)" (toJson $selector)
        | replace "$(selectorTerms)" (printf "[%s]" (join ", " $terms))
        | replace "$(hasCustomSelector)" (ternary "false" "true" (empty $selectorFlag))
        | replace "$(excluded)" (join "," $excluded)
        | replace "$(excludedPattern)" (printf "^(%s)$" (join "|" $excluded | replace "*" ".*" | replace "?" "."))
        | replace "$(failurePolicy)" $.Values.webhook.failurePolicy
        | replace "$(ifFail)" (ternary "" "#" (eq $.Values.webhook.failurePolicy "Fail"))
        | replace "$(mutatingVersion)" $mutatingVersion -}}
  {{- range splitList "\n---" $text -}}
    {{- $object := fromYaml . -}}
    {{- $_ := set $object.metadata "labels" (include "nsonboard.labels" $ | fromYaml) }}
---
{{ toYaml $object }}
  {{- end -}}
{{- end }}
