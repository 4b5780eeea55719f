# For each kind, the bodies that a manifest may have in turn. Any can follow any other.
ConfigMap:
  - {data: {a: "1", b: "2"}}
  - {data: {a: "3"}, binaryData: {c: eA==}}
  - {}
Secret:
  - {stringData: {user: a, password: b}}
  - {data: {user: Yg==}}
ServiceAccount:
  - {automountServiceAccountToken: false, imagePullSecrets: [{name: a}, {name: b}]}
  - {secrets: [{name: a}, {name: b}]}
  - {secrets: [{name: b}]}
ResourceQuota:
  - {spec: {hard: {pods: 10, cpu: 1000m}}}
  - {spec: {hard: {pods: 20}, scopes: []}}
LimitRange:
  - {spec: {limits: [{type: Container, default: {cpu: 0.5}}]}}
  - {spec: {limits: [{type: Container, max: {memory: 1024Mi}}, {type: Pod, max: {cpu: 2}}]}}
NetworkPolicy:
  - {spec: {podSelector: {}, ingress: [{}]}}
  - {spec: {podSelector: {}}}
  - {spec: {podSelector: {matchLabels: {app: a}}, egress: [{ports: [{port: 53}]}]}}
  - {spec: {podSelector: {}, policyTypes: [Ingress, Egress], ingress: []}}
Role:
  - {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  - {}
RoleBinding:
  - {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}, subjects: [{kind: Group, name: a}]}
  - {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}}
  - {roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}, subjects: [{kind: User, name: b}]}
Service:
  - {spec: {selector: {app: a}, ports: [{name: dns, port: 53}, {name: udp, port: 53, protocol: UDP}]}}
  - {spec: {ports: [{name: dns, port: 53, targetPort: 5353}], sessionAffinity: ClientIP}}
  - {spec: {type: NodePort, externalTrafficPolicy: Local, ports: [{port: 80}]}}
PodDisruptionBudget:
  - {spec: {minAvailable: 1, selector: {matchLabels: {app: a}}}}
  - {spec: {maxUnavailable: 50%, selector: {}}}
HorizontalPodAutoscaler:
  - {spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3, behavior: {scaleDown: {stabilizationWindowSeconds: 60}}}}
  - {spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 2, maxReplicas: 4}}
Deployment:
  - spec:
      selector: &selector {matchLabels: {app: a}}
      template: &plain {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: 'app:1'}]}}
  - spec: {selector: *selector, template: *plain, replicas: 2, strategy: {type: Recreate}}
  - spec:
      selector: *selector
      strategy: {rollingUpdate: {maxSurge: 1}}
      template: &rich
        metadata: {labels: {app: a, tier: web}}
        spec:
          volumes: [{name: files, configMap: {name: a}}]
          containers:
            - {name: app, image: 'app:latest', livenessProbe: {httpGet: {port: 80}}, env: [{name: A, value: a}], ports: [{containerPort: 80}]}
            - {name: proxy, image: 'proxy:1', volumeMounts: [{name: files, mountPath: /files}]}
  - spec:
      selector: *selector
      template: &other
        metadata: {labels: {app: a}}
        spec:
          volumes: [{name: files, emptyDir: {}}]
          containers: [{name: app, image: 'app:2', livenessProbe: {tcpSocket: {port: 80}}, env: [{name: A, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]}]
DaemonSet:
  - spec: {selector: *selector, template: *plain}
  - spec: {selector: *selector, template: *rich, updateStrategy: {type: OnDelete}}
StatefulSet:
  - spec: {selector: *selector, serviceName: a, template: *other}
  - spec: {selector: *selector, serviceName: a, template: *plain, updateStrategy: {type: OnDelete}}
CronJob:
  - spec: {schedule: '@daily', suspend: true, jobTemplate: {spec: {backoffLimit: 1, template: {spec: {restartPolicy: Never, containers: [{name: a, image: 'a:1'}]}}}}}
  - spec: {schedule: '@hourly', jobTemplate: {spec: {template: {spec: {restartPolicy: OnFailure, containers: [{name: a, image: a}]}}}}}
