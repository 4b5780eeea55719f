# Each team is a ConfigMap team-<name> in the namespace platform. A ConfigMap quota-<namespace> there is an exception.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: teams}
spec:
  match: "!ns.name.startsWith('infra-')"
  parameters:
    - {name: team, label: example.com/team, restricted: true}
  lookups:
    - {name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: 'team-${params.team}'}}
    - {name: exception, optional: true, ref: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: 'quota-${ns.name}'}}
  resources:
    - protect: true
      manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: memory}
        spec:
          hard:
            requests.memory: ${lookups.?exception.data.memory.orValue(lookups.team.data.memory)}
            limits.memory: ${quantity(lookups.?exception.data.memory.orValue(lookups.team.data.memory)).mul(2)}
    - manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: members}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: '${lookups.team.data.group}'}]
    - mode: Initial
      literal: true
      manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: starter}, data: {run.sh: 'echo "Hello, ${1}"'}}
    - copy: {kind: ConfigMap, namespace: platform, selector: {matchLabels: {example.com/share: all}}}
