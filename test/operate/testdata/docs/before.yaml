apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: access}
spec:
  resources:
    - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: quota}
spec:
  parameters:
    - {name: size, label: example.com/size, default: small, enum: [small, large]}
  resources:
    - manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: quota}
        spec: {hard: {pods: "${params.size == 'large' ? 200 : 20}"}}
