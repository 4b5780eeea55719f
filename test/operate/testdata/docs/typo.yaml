apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: quota}
spec:
  parameters:
    - {name: size, label: example.com/size, default: small, enum: [small, large, huge]}
  resources:
    - manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: quota}
        spec: {hard: {pods: "${params.sise == 'small' ? 30 : 200}"}}
