{{- if not .Values.certificate.issuerRef }}
# A CA stands between the self-signed issuer and the serving certificate, so that a renewal
# leaves the webhooks' caBundle as it is.
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nsonboard-selfsigned
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nsonboard-ca
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  isCA: true
  commonName: nsonboard-ca
  secretName: nsonboard-ca
  duration: 87600h
  # With the same key, a renewed CA and the one before it verify the same certificates.
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Never}
  issuerRef: {kind: Issuer, name: nsonboard-selfsigned}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: nsonboard-ca
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  ca: {secretName: nsonboard-ca}
---
{{- end }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: nsonboard
  namespace: {{ quote .Release.Namespace }}
  labels: {{- include "nsonboard.labels" . | nindent 4 }}
spec:
  secretName: nsonboard-tls
  dnsNames: [nsonboard.{{ .Release.Namespace }}.svc]
  usages: [digital signature, server auth]
  duration: {{ .Values.certificate.duration }}
  renewBefore: {{ .Values.certificate.renewBefore }}
  privateKey: {algorithm: ECDSA, size: 256, rotationPolicy: Always}
  issuerRef: {{ .Values.certificate.issuerRef | default (dict "kind" "Issuer" "name" "nsonboard-ca") | toJson }}
