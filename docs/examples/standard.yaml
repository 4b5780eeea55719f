# What a serverless platform needs in each namespace: three Components, six objects.
# The demo and the benchmark both use this file.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: executor}
spec:
  resources:
    - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: fetcher}}
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: fetcher}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
        subjects: [{kind: ServiceAccount, name: fetcher, namespace: '${ns.name}'}]
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: buildermgr}
spec:
  resources:
    - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}}
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: builder}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
        subjects: [{kind: ServiceAccount, name: builder, namespace: '${ns.name}'}]
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: guardrails}
spec:
  resources:
    - manifest:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: deny}
        spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}
    - manifest:
        apiVersion: v1
        kind: LimitRange
        metadata: {name: defaults}
        spec: {limits: [{type: Container, default: {cpu: 500m}}]}
