# The least rights of the program. Bind the role to its ServiceAccount with a ClusterRoleBinding.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: platform}
rules:
  # Any subscriber
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [nsonboard.dev], resources: [components], resourceNames: [executor, buildermgr, router], verbs: [list, watch]}
  # EnsureServiceAccount and DeleteServiceAccount
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, create, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [rolebindings], verbs: [get, list, create, update, delete]}
  - {apiGroups: [rbac.authorization.k8s.io], resources: [clusterroles], resourceNames: [platform-fetcher, platform-builder], verbs: [bind]}
  # The informers and the reaper. A RoleBinding in each namespace would do for these.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [services], verbs: [list, watch]}
