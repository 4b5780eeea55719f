{{/* CEL for the admission policies, as packages nsmeta and webhook write it. */}}

{{- define "nsonboard.isAdministrator" -}}
authorizer.group('nsonboard.dev').resource('components').check('update').allowed()
{{- end }}

{{/* Whether the namespace in admission is excluded. Only a wildcard matches what a generateName lacks. */}}
{{- define "nsonboard.isExcluded" -}}
{{- $pattern := include "nsonboard.excluded" . | replace "*" ".*" | replace "?" "." | replace "," "|" -}}
object.metadata.?name.orValue(object.metadata.?generateName.orValue('') + '#####').matches('^({{ $pattern }})$')
{{- end }}

{{/* Whether the map labels opts a namespace in. */}}
{{- define "nsonboard.labelsOptIn" -}}
{{- if include "nsonboard.selectorFlag" . -}}
  {{- $selector := include "nsonboard.objectSelector" . | fromYaml -}}
  {{- $terms := list "true" -}}
  {{- range $key, $value := $selector.matchLabels -}}
    {{- $terms = append $terms (printf "'%[1]s' in labels && labels['%[1]s'] in ['%[2]s']" $key $value) -}}
  {{- end -}}
  {{- range $selector.matchExpressions -}}
    {{- $term := printf "'%s' in labels" .key -}}
    {{- if .values }}{{ $term = printf "%s && labels['%s'] in ['%s']" $term .key (join "', '" .values) }}{{ end -}}
    {{- if has .operator (list "NotIn" "DoesNotExist") }}{{ $term = printf "!(%s)" $term }}{{ end -}}
    {{- $terms = append $terms $term -}}
  {{- end -}}
  {{- join " && " $terms -}}
{{- else -}}
  {{- $enabled := "labels[?'nsonboard.dev/enabled'].orValue('false').lowerAscii()" -}}
  ({{ $enabled }} == 'true' || {{ $enabled }} != 'false' && labels[?'nsonboard.dev/phase'].orValue('Removing') != 'Removing')
{{- end -}}
{{- end }}

{{/* Whether the namespaceSelector of the Component in params matches a map of labels, given as CEL. */}}
{{- define "nsonboard.componentSelects" -}}
params.spec.?namespaceSelector.matchLabels.orValue({}).all(key,
  {{ . }}[?key] == optional.of(params.spec.namespaceSelector.matchLabels[key])) &&
params.spec.?namespaceSelector.matchExpressions.orValue([]).all(term,
  ({{ . }}[?term.key].hasValue() && (term.operator.contains('Exist') || {{ . }}[?term.key].value() in term.values)) ==
  (term.operator in ['In', 'Exists']))
{{- end }}
