{{- /* Capabilities list kinds only when they come from a cluster, and not in a plain helm template. */ -}}
{{- $has := .Capabilities.APIVersions -}}
{{- if and ($has.Has "apps/v1/Deployment") (not ($has.Has "cert-manager.io/v1")) -}}
  {{- fail "nsonboard needs cert-manager for its webhook's certificate, and this cluster does not serve cert-manager.io/v1. Install cert-manager first: https://cert-manager.io/docs/installation/" -}}
{{- end -}}

{{- with .Values.nats -}}
  {{- if and (not .url) (gt (int $.Values.replicas) 1) -}}
    {{- fail "replicas above 1 need an external NATS: an embedded server listens on its own pod's loopback, so the replicas would not share a queue. Set nats.url, or replicas to 1." -}}
  {{- end -}}
  {{- if and (not .url) (or .auth.secretName .tls.caSecretName .tls.clientSecretName (gt (int .streamReplicas) 1)) -}}
    {{- fail "nats.auth, nats.tls and nats.streamReplicas are for an external NATS. Set nats.url too." -}}
  {{- end -}}
{{- end -}}
