{{- $nats := .Values.nats -}}
{{- $ports := .Values.ports -}}
{{- $authFlags := dict "creds" "--nats-creds" "nkey" "--nats-nkey" "token" "--nats-token-file" -}}
{{- $mountsNATS := or $nats.auth.secretName $nats.tls.caSecretName $nats.tls.clientSecretName -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.hostNetwork }}
    # A new pod needs the ports that an old one has on its node.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    # A new pod serves admission before an old one stops.
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "nsonboard.serverSelector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "nsonboard.podLabels" (list . "server") | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: nsonboard
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- include "nsonboard.pod" . | nindent 6 }}
      {{- with .Values.affinity }}
      affinity: {{- toYaml . | nindent 8 }}
      {{- end }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "nsonboard.serverSelector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: nsonboard
          {{- include "nsonboard.container" . | nindent 10 }}
          args:
            - serve
            - --namespace={{ .Release.Namespace }}
            - --leader-elect
            - --cert-dir=/etc/nsonboard/tls
            - --webhook-listen=:{{ .Values.webhook.port }}
            - --webhook-failure-policy={{ .Values.webhook.failurePolicy }}
            - --metrics-listen=:{{ $ports.metrics }}
            - --health-listen=:{{ $ports.health }}
            - --sweep-interval={{ .Values.sweepInterval }}
            - --check-interval={{ .Values.checkInterval }}
            - --log-level={{ .Values.logLevel }}
            {{- with include "nsonboard.selectorFlag" . }}
            - {{ print "--selector=" . | quote }}
            {{- end }}
            - {{ print "--exclude=" (join "," .Values.exclude) | quote }}
            {{- if $nats.url }}
            - {{ print "--nats-url=" $nats.url | quote }}
            - --nats-replicas={{ $nats.streamReplicas }}
            {{- else }}
            - --nats-listen=127.0.0.1:{{ $ports.nats }}
            - --data-dir=/var/lib/nsonboard
            {{- end }}
            {{- with $nats.domain }}
            - {{ print "--nats-domain=" . | quote }}
            {{- end }}
            {{- if $nats.tls.handshakeFirst }}
            - --nats-tls-handshake-first
            {{- end }}
            {{- if $nats.auth.secretName }}
            - {{ get $authFlags $nats.auth.type }}=/etc/nsonboard/nats/{{ $nats.auth.type }}
            {{- end }}
            {{- if $nats.tls.caSecretName }}
            - --nats-tls-ca=/etc/nsonboard/nats/ca.crt
            {{- end }}
            {{- if $nats.tls.clientSecretName }}
            - --nats-tls-cert=/etc/nsonboard/nats/tls.crt
            - --nats-tls-key=/etc/nsonboard/nats/tls.key
            {{- end }}
          {{- with .Values.extraEnv }}
          env: {{- toYaml . | nindent 12 }}
          {{- end }}
          ports:
            - {name: webhook, containerPort: {{ .Values.webhook.port }}}
            - {name: metrics, containerPort: {{ $ports.metrics }}}
            - {name: health, containerPort: {{ $ports.health }}}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            timeoutSeconds: 5
            failureThreshold: 180
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests still arrive until every proxy has seen the endpoint go.
            preStop:
              sleep: {seconds: 5}
          resources: {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: tls, mountPath: /etc/nsonboard/tls, readOnly: true}
            {{- if not $nats.url }}
            - {name: queue, mountPath: /var/lib/nsonboard}
            {{- else if $mountsNATS }}
            - {name: nats, mountPath: /etc/nsonboard/nats, readOnly: true}
            {{- end }}
      volumes:
        - name: tls
          secret: {secretName: nsonboard-tls}
        {{- if not $nats.url }}
        # Scratch space is enough, as the queue is rebuilt from the cluster.
        - name: queue
          emptyDir: {}
        {{- else if $mountsNATS }}
        - name: nats
          projected:
            sources:
              {{- with $nats.auth.secretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: {{ $nats.auth.key | default $nats.auth.type | quote }}, path: {{ $nats.auth.type }}}]
              {{- end }}
              {{- with $nats.tls.caSecretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: ca.crt, path: ca.crt}]
              {{- end }}
              {{- with $nats.tls.clientSecretName }}
              - secret:
                  name: {{ quote . }}
                  items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
              {{- end }}
        {{- end }}
{{- if .Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  maxUnavailable: {{ .Values.podDisruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "nsonboard.serverSelector" . | nindent 6 }}
{{- end }}
