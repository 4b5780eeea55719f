# Values that take every optional branch of the chart.
image: {repository: registry.example.com/nsonboard, tag: 20260101, pullPolicy: Always}
imagePullSecrets: [{name: pull}]
replicas: 3
components:
  deployer:
    resources:
      - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: deployer}}
selector:
  matchLabels: {example.com/tenant: "true"}
exclude: [kube-*, 'infra-?']
rbac:
  bindableClusterRoles: [view, nsonboard-secrets]
  lookups: [{resource: services, namespace: default, name: '*'}, {apiGroup: storage.k8s.io, resource: storageclasses, name: fast}]
  extraRules: [{apiGroups: [""], resources: [services], verbs: [get]}]
  impersonate: [{namespace: default, name: writer}]
  copySources: [{namespace: default, name: registry}]
  hookSecrets: [hook-key]
webhook: {failurePolicy: Fail, port: 10250}
certificate:
  issuerRef: {kind: ClusterIssuer, name: company}
nats:
  url: tls://a.example.com:4222,tls://b.example.com:4222
  streamReplicas: 3
  auth: {type: nkey, secretName: nats-user, key: user.nk}
  tls: {caSecretName: nats-ca, clientSecretName: nats-client}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  alerts: {enabled: true, labels: {release: prometheus}}
  dashboard: {enabled: true}
podDisruptionBudget: {maxUnavailable: 50%}
priorityClassName: system-cluster-critical
nodeSelector: {pool: system}
tolerations: [{key: system, operator: Exists}]
affinity:
  podAntiAffinity:
    requiredDuringSchedulingIgnoredDuringExecution:
      - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app.kubernetes.io/name: nsonboard}}}
topologySpreadConstraints:
  - {topologyKey: topology.kubernetes.io/zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}
commonLabels: {team: platform}
podLabels: {tier: "1", app.kubernetes.io/name: other}
podAnnotations: {example.com/note: "a: b"}
serviceAccountAnnotations: {example.com/role: onboarder}
extraEnv: [{name: GOMEMLIMIT, value: 900MiB}]
global: {fromAParentChart: true}
flowSchema: {enabled: true}
