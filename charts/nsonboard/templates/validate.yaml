{{- /* Helm renders the templates from z to a, so these messages come before any other template's error. */ -}}
{{- range list "exclude" "flowSchema" "ports" -}}
  {{- if kindIs "invalid" (index $.Values .) -}}
    {{- fail (print "The value " . " is not set. `helm upgrade --reuse-values` leaves out a newer chart's defaults: "
          "use --reset-then-reuse-values, or give your values file again.") -}}
  {{- end -}}
{{- end -}}

{{- /* Capabilities list kinds only when they come from a cluster, and not in a plain helm template. */ -}}
{{- $has := .Capabilities.APIVersions -}}
{{- if and ($has.Has "apps/v1/Deployment") (not ($has.Has "cert-manager.io/v1")) -}}
  {{- fail "nsonboard needs cert-manager for its webhook's certificate, and this cluster does not serve cert-manager.io/v1. Install cert-manager first: https://cert-manager.io/docs/installation/" -}}
{{- end -}}

{{- with .Values.nats -}}
  {{- if and (not .url) (gt (int $.Values.replicas) 1) -}}
    {{- fail "replicas above 1 need an external NATS: an embedded server listens on its own pod's loopback, so the replicas would not share a queue. Set nats.url, or replicas to 1." -}}
  {{- end -}}
  {{- if and (not .url) (or .domain .tls.handshakeFirst .auth.secretName .tls.caSecretName .tls.clientSecretName (gt (int .streamReplicas) 1)) -}}
    {{- fail "nats.domain, nats.auth, nats.tls and nats.streamReplicas are for an external NATS. Set nats.url too." -}}
  {{- end -}}
{{- end -}}

{{- /* Helm would refuse the webhook's selector only after it had rolled out a server that offboards every namespace. */ -}}
{{- range .Values.selector.matchExpressions -}}
  {{- if eq (has .operator (list "In" "NotIn")) (empty .values) -}}
    {{- fail (printf "selector: the expression on %s has the operator %s. In and NotIn need values, and the others take none." .key .operator) -}}
  {{- end -}}
{{- end -}}

{{- if regexMatch "@|:[^/]*$" .Values.image.repository -}}
  {{- fail "image.repository takes no tag or digest. Put that in image.tag or image.digest." -}}
{{- end -}}

{{- if ne 4 (append (values .Values.ports) .Values.webhook.port | toStrings | uniq | len) -}}
  {{- fail "webhook.port, ports.metrics, ports.health and ports.nats must all be set, and differ." -}}
{{- end -}}
