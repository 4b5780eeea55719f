{{- /* A template, as Helm never upgrades what is in crds/. Its annotations keep each tool from deleting it, and every Component with it. */ -}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml -}}
{{- $_ := set $crd.metadata "labels" (include "nsonboard.labels" . | fromYaml) -}}
{{ toYaml $crd }}
