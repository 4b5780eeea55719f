# One Component for each subscriber, and the roles that their ServiceAccounts get.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: executor}
spec: {external: true}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: buildermgr}
spec: {external: true}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: router}
spec: {external: true}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: platform-fetcher}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: platform-builder}
rules:
  - {apiGroups: [""], resources: [configmaps], verbs: [get]}
