holdPods: true
parameters: [{name: size, label: size, default: small, enum: [small, large]}]
resources:
  - {adopt: true, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {role: '${hooks.vault.role}'}}}
  - {mode: CreateOnce, manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: starter}}}
  - {mode: Patch, manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: default}, imagePullSecrets: [{name: registry}]}}
  - copy: {kind: Secret, namespace: default, name: registry}
  - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: shared, namespace: default}}
  - manifest: {apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {pods: 10, cpu: 1000m}}}
  - manifest: {apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: deny}, spec: {podSelector: {}, ingress: []}}
  - manifest:
      apiVersion: rbac.authorization.k8s.io/v1
      kind: RoleBinding
      metadata: {name: viewers}
      roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
      subjects: [{kind: Group, name: viewers}]
  - manifest:
      apiVersion: apps/v1
      kind: Deployment
      metadata: {name: web}
      spec:
        selector: {matchLabels: {app: web}}
        template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, image: web.invalid/web}]}}
  - manifest:
      apiVersion: v1
      kind: PersistentVolume
      metadata: {name: '${ns.name}'}
      spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: '/data/${ns.name}'}}
  - manifest:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
