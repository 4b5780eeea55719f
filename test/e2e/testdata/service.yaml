# A Component whose kind is not among the chart's default rights.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: service}
spec:
  namespaceSelector: {matchLabels: {test.example.com/e2e: runbook}}
  resources:
    - manifest: {apiVersion: v1, kind: Service, metadata: {name: peers}, spec: {clusterIP: None}}
