# Faults that show only with a namespace, or with another Component.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: sized}
spec:
  dependsOn: [owned]
  parameters:
    - {name: size, label: example.com/size, default: small, enum: [small, medium]}
  resources:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: a}
        dta: {size: '${params.size}'}
    - manifest:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: a}
        automountServiceAccountToken: 'no'
    - manifest: {apiVersion: v1, kind: ConfigMapp, metadata: {name: a}}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: owned}
spec:
  dependsOn: [sized]
  resources:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: b}
        data:
          owner: ${ns.labels.owner}
