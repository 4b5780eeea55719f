# Each team is a ConfigMap team-<name> in the namespace platform. It names its group and its tier.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: teams}
spec:
  match: "!ns.name.startsWith('infra-')"
  parameters:
    - {name: team, label: example.com/team, restricted: true}
  lookups:
    - {name: team, ref: {apiVersion: v1, kind: ConfigMap, namespace: platform, name: 'team-${params.team}'}}
  variables:
    - name: memory
      value: {small: 8Gi, large: 32Gi}
  resources:
    - protect: true
      manifest:
        apiVersion: v1
        kind: ResourceQuota
        metadata: {name: memory}
        spec:
          hard:
            requests.memory: ${vars.memory[lookups.team.data.tier]}
            limits.memory: ${quantity(vars.memory[lookups.team.data.tier]).mul(2)}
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
