{{- /* A template, as Helm never upgrades what is in crds/. Deleting it would delete every Component. */ -}}
{{- $crd := .Files.Get "files/crd.yaml" | fromYaml -}}
{{- $_ := set $crd.metadata "labels" (include "nsonboard.labels" . | fromYaml) -}}
{{- $_ := set $crd.metadata "annotations" (dict
      "helm.sh/resource-policy" "keep"
      "argocd.argoproj.io/sync-options" "Prune=false,Delete=false") -}}
{{ toYaml $crd }}
