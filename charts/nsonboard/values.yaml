image:
  # The image's repository. The default is the name in the release's image archive.
  # @schema {minLength: 1}
  repository: localhost/nsonboard
  # The image's tag. Empty means the chart's appVersion.
  # @schema {type: [string, integer]}
  tag: ""
  # A digest to use in place of the tag.
  # @schema {pattern: '^(sha256:[0-9a-f]{64})?$'}
  digest: ""
  # When to pull the image.
  # @schema {enum: [Always, IfNotPresent, Never]}
  pullPolicy: IfNotPresent
# Secrets to pull the image with, as a list of `{name}`.
# @schema {items: {$ref: '#/definitions/nameReference'}}
imagePullSecrets: []

# How many pods run. All serve admission, and one leads. More than one needs `nats.url`.
# @schema {minimum: 0}
replicas: 1

# Components to apply after each install and upgrade, as a map from name to spec.
# One that is dropped from here stays in the cluster until you delete it.
# @schema {propertyNames: {$ref: '#/definitions/dnsLabel'}, additionalProperties: {type: object}}
components: {}

# A label selector (`matchLabels`, `matchExpressions`) for the namespaces to onboard.
# Empty means those labelled `nsonboard.dev/enabled=true`. A namespace that stops matching is offboarded.
# @schema {$ref: '#/definitions/labelSelector'}
selector: {}
# Namespaces that are never onboarded, as globs with `*` and `?`, besides `kube-system` and nsonboard's own.
# One that is onboarded already is offboarded.
# @schema {items: {type: string, pattern: '^[a-z0-9*?-]+$'}}
exclude: [kube-*]
# How often failed and outstanding parts with no message on its way are published again.
# @schema {$ref: '#/definitions/duration'}
sweepInterval: 30s
# How often Active parts are checked for changes that a watch missed.
# @schema {$ref: '#/definitions/duration'}
checkInterval: 10m
# The least level that is logged.
# @schema {enum: [debug, info, warn, error]}
logLevel: info

rbac:
  # The ClusterRoles that Components may bind in RoleBindings.
  # With `nsonboard-secrets` in the list, the chart makes that role, which covers Secrets alone.
  # @schema {items: {type: string, minLength: 1}}
  bindableClusterRoles: [view, edit]
  # More cluster-wide rules. A Component's `status.missingRules` can be pasted here.
  # @schema {items: {$ref: '#/definitions/policyRule'}}
  extraRules: []
  # The groups that may run `nsonboard explain`, such as `system:authenticated`. They get the role `nsonboard-explain`.
  # @schema {items: {type: string, minLength: 1}}
  explainGroups: []
  # The ServiceAccounts that a `serviceAccountRef` may name, as a list of `{namespace, name}`.
  # Their namespaces must exist.
  # @schema {items: {$ref: '#/definitions/objectReference'}}
  impersonate: []
  # The Secrets that a `copy` may read, as a list of `{namespace, name}`. Their namespaces must exist.
  # The name `*` means all in the namespace, which `copy.selector` needs. ConfigMaps need no entry.
  # @schema {items: {$ref: '#/definitions/objectReference'}}
  copySources: []
  # The objects that `lookups` may read, as a list of `{apiGroup, resource, namespace, name}`. The name `*` means all,
  # which a `ref.name` with an expression needs. A cluster-scoped kind has no namespace. ConfigMaps need no entry.
  # @schema {items: {$ref: '#/definitions/lookupReference'}}
  lookups: []
  # The names of the Secrets in nsonboard's namespace that hooks may sign with.
  # @schema {items: {type: string, minLength: 1}}
  hookSecrets: []

webhook:
  # What becomes of a write to an enabled namespace while no replica answers. `Ignore` admits it,
  # and it is onboarded later. `Fail` refuses it, which `holdPods` needs on a cluster without MutatingAdmissionPolicy.
  # @schema {enum: [Ignore, Fail]}
  failurePolicy: Ignore
  # The pod's port for admission. Change it where a firewall limits what the API server can reach.
  # @schema {minimum: 1024, maximum: 65535}
  port: 9443

# Whether the server's pods use their node's network, for a control plane that cannot reach pods.
hostNetwork: false

flowSchema:
  # Whether the lease and the webhook's own requests get priority levels apart from provisioning, so that they never queue behind it in the API server.
  enabled: false
  # The priority level of provisioning, which must exist. Kubernetes gives a ServiceAccount workload-low.
  # @schema {$ref: '#/definitions/dnsLabel'}
  priorityLevel: workload-low
ports:
  # The pod's port for metrics. With `hostNetwork`, each port must be free on the node.
  # @schema {minimum: 1024, maximum: 65535}
  metrics: 8080
  # The pod's port for the probes.
  # @schema {minimum: 1024, maximum: 65535}
  health: 8081
  # The embedded NATS server's port, on loopback.
  # @schema {minimum: 1024, maximum: 65535}
  nats: 4222

certificate:
  # Your own cert-manager issuer, as `{name, kind, group}`. It must fill `ca.crt`.
  # Empty means a CA that the chart makes.
  # @schema {$ref: '#/definitions/issuerReference'}
  issuerRef: {}
  # The lifetime of the webhook's certificate.
  # @schema {$ref: '#/definitions/duration'}
  duration: 2160h
  # How long before its end the certificate is renewed.
  # @schema {$ref: '#/definitions/duration'}
  renewBefore: 720h

nats:
  # The addresses of an external NATS with JetStream, separated by commas.
  # Empty means a server inside the pod, on its loopback.
  url: ""
  # How many servers of an external NATS hold each stream.
  # @schema {minimum: 1, maximum: 5}
  streamReplicas: 1
  # The JetStream domain to use. Empty means that of the servers in `url`.
  domain: ""
  auth:
    # What the Secret holds: a credentials file, an nkey seed or a token.
    # @schema {enum: [creds, nkey, token]}
    type: creds
    # The Secret to log in with. Empty means none.
    secretName: ""
    # The Secret's key. Empty means the same word as `type`.
    key: ""
  tls:
    # A Secret whose `ca.crt` verifies the servers. Empty means the public roots.
    caSecretName: ""
    # A Secret whose `tls.crt` and `tls.key` are the client's certificate, for mutual TLS.
    clientSecretName: ""
    # Whether TLS starts before NATS says anything, for servers with `handshake_first`.
    handshakeFirst: false

monitoring:
  serviceMonitor:
    # Whether to make a ServiceMonitor for the Prometheus Operator.
    enabled: false
    # How often to scrape.
    # @schema {$ref: '#/definitions/duration'}
    interval: 30s
    # Labels that your Prometheus selects it by.
    # @schema {$ref: '#/definitions/strings'}
    labels: {}
  alerts:
    # Whether to make a PrometheusRule with the alerts of the runbook.
    enabled: false
    # Labels that your Prometheus selects it by.
    # @schema {$ref: '#/definitions/strings'}
    labels: {}
  dashboard:
    # Whether to make a ConfigMap with the Grafana dashboard.
    enabled: false
    # Labels that Grafana's sidecar selects it by.
    # @schema {$ref: '#/definitions/strings'}
    labels: {grafana_dashboard: "1"}

podDisruptionBudget:
  # Whether to make a PodDisruptionBudget.
  enabled: true
  # The number or share of pods that may be evicted at once.
  # @schema {type: [integer, string]}
  maxUnavailable: 1

# The server's requests and limits.
# @schema {type: object}
resources:
  requests: {cpu: 100m, memory: 128Mi}
  limits: {memory: 1Gi}
# The security context of every pod. The default meets the restricted Pod Security Standard.
# @schema {type: object}
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# The security context of every container.
# @schema {type: object}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}

# The priority class of every pod.
priorityClassName: ""
# The node selector of every pod.
# @schema {$ref: '#/definitions/strings'}
nodeSelector: {kubernetes.io/os: linux}
# The tolerations of every pod.
# @schema {items: {type: object}}
tolerations: []
# The affinity of the server's pods.
affinity: {}
# How the server's pods are spread. Empty means across nodes where possible.
# @schema {items: {type: object}}
topologySpreadConstraints: []

# Labels for every object of the chart.
# @schema {$ref: '#/definitions/strings'}
commonLabels: {}
# Labels for every pod.
# @schema {$ref: '#/definitions/strings'}
podLabels: {}
# Annotations for the server's pods.
# @schema {$ref: '#/definitions/strings'}
podAnnotations: {}
# Annotations for the server's ServiceAccount.
# @schema {$ref: '#/definitions/strings'}
serviceAccountAnnotations: {}
# More environment variables for the server, such as `HTTPS_PROXY`, as in a pod's `env`.
# @schema {items: {type: object, required: [name]}}
extraEnv: []
