# The members of a team make its namespaces, and may relabel and delete them. It goes with budget.yaml.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: namespace-owner}
rules: [{apiGroups: [''], resources: [namespaces], verbs: [get, patch, update, delete]}]
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: members}
spec:
  parameters:
    - {name: team, label: example.com/team, restricted: true}
  resources:
    # Bound in a namespace, a right on Namespaces covers that one alone.
    - forEach: "['edit', 'namespace-owner']"
      protect: true
      manifest:
        apiVersion: rbac.authorization.k8s.io/v1
        kind: RoleBinding
        metadata: {name: 'team-${item}'}
        roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: '${item}'}
        subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: '${params.team}'}]
---
# The rest is for one team: its budget, and its group's right to make namespaces in its name.
apiVersion: v1
kind: ConfigMap
metadata: {name: team-web, namespace: platform}
data: {cpu: '10'}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: team-web}
rules:
  - {apiGroups: [''], resources: [namespaces], verbs: [create]}
  - {apiGroups: [nsonboard.dev], resources: [parameters/team], resourceNames: [web], verbs: [use]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: team-web}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: team-web}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: Group, name: web}]
