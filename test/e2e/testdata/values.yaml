components:
  executor:
    resources:
      - manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {name: fetcher}}
      - manifest:
          apiVersion: rbac.authorization.k8s.io/v1
          kind: RoleBinding
          metadata: {name: fetcher}
          roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
          subjects: [{kind: ServiceAccount, name: fetcher, namespace: '${ns.name}'}]
  guardrails:
    holdPods: true
    resources:
      - manifest:
          apiVersion: networking.k8s.io/v1
          kind: NetworkPolicy
          metadata: {name: deny}
          spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}
      - manifest:
          apiVersion: v1
          kind: LimitRange
          metadata: {name: defaults}
          spec: {limits: [{type: Container, default: {memory: 96Mi}}]}
