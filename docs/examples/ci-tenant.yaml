# A CI tenant: runners get their rights only once another controller has filled in the CA bundle.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: ci-trust}
spec:
  namespaceSelector: {matchLabels: {example.com/kind: ci}}
  resources:
    - manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: trusted-ca
          labels: {example.com/inject-ca: 'true'}
      readyWhen: "'ca.crt' in self.data"
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: ci-runner}
spec:
  namespaceSelector: {matchLabels: {example.com/kind: ci}}
  dependsOn: [ci-trust]
  resources:
    - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: runner}}
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: runner}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
        subjects: [{kind: ServiceAccount, name: runner, namespace: '${ns.name}'}]
