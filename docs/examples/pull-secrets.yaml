# Lets nsonboard write Secrets in onboarded namespaces, and in no other. The chart makes the role.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: secret-access}
spec:
  resources:
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: nsonboard}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: nsonboard-secrets}
        subjects: [{kind: ServiceAccount, name: nsonboard, namespace: nsonboard}]
---
# The registry's pull secret, on every ServiceAccount, before the first pod.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: pull-secrets}
spec:
  dependsOn: [secret-access]
  watchScope: Namespace
  holdPods: true
  resources:
    - copy: {kind: Secret, namespace: platform, name: registry, as: pull-secret, keys: [.dockerconfigjson]}
    # By name, so that the part waits for the account that most pods use.
    - mode: Patch
      manifest:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: default}
        imagePullSecrets: [{name: pull-secret}]
    - mode: Patch
      selector: {}
      manifest:
        apiVersion: v1
        kind: ServiceAccount
        imagePullSecrets: [{name: pull-secret}]
