# Each way that a resource can be given.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata:
  name: team
spec:
  parameters:
    - {name: size, label: example.com/size, default: small, enum: [small, large]}
  resources:
    - manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata:
          name: quota
        spec:
          hard:
            pods: "${params.size == 'large' ? 200 : 20}"
    - mode: CreateOnce
      manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata:
          name: welcome
        data:
          text: |
            Grüße, ${ns.name}.
            ---
            Asked for by ${ns.annotations['nsonboard.dev/requested-by']}.
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: ClusterRole
        metadata:
          name: reader-${ns.name}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata:
  name: registry
spec:
  namespaceSelector:
    matchLabels:
      kubernetes.io/metadata.name: shop
  resources:
    - copy: {kind: Secret, namespace: platform, name: registry}
    - manifest: {apiVersion: v1, kind: Secret, metadata: {name: token}, stringData: {token: hush}}
    - mode: Patch
      selector: {}
      manifest: {apiVersion: v1, kind: ServiceAccount, imagePullSecrets: [{name: registry}]}
