# An ML workspace: a volume that outlives offboarding, a GPU quota, and rights for whoever asked for it.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: ml-workspace}
spec:
  namespaceSelector: {matchLabels: {example.com/kind: ml}}
  holdPods: true
  parameters:
    - {name: gpus, label: example.com/gpus, default: '0', enum: ['0', '1', '2', '4']}
  resources:
    - mode: Patch
      manifest:
        apiVersion: v1
        kind: Namespace
        metadata:
          labels: {pod-security.kubernetes.io/enforce: baseline}
    - manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: gpus}
        spec: {hard: {requests.nvidia.com/gpu: '${params.gpus}'}, scopeSelector: {}}
    - mode: CreateOnce
      manifest:
        apiVersion: v1
        kind: PersistentVolumeClaim
        metadata: {name: workspace}
        spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}
    - when: ns.annotations['nsonboard.dev/requested-by'] != 'unknown'
      manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: owner}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "${ns.annotations['nsonboard.dev/requested-by']}"}]
