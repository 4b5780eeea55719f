# As kubectl get prints them.
apiVersion: v1
kind: List
items:
  - apiVersion: kyverno.io/v1
    kind: ClusterPolicy
    metadata: {name: teams, uid: 6f1c, resourceVersion: "7"}
    spec:
      admission: true
      background: true
      generateExisting: true
      validationFailureAction: Audit
      rules:
        - name: groups
          skipBackgroundRequests: true
          match:
            resources: {}
            any: [{resources: {kinds: [Namespace], selector: {matchLabels: {tenant: "true"}}}}]
          exclude:
            any: [{resources: {namespaces: [default, openshift-*]}}]
          generate:
            synchronize: true
            clone: {}
            cloneList: {}
            foreach:
              - list: split(request.object.metadata.annotations.groups, ',')
                apiVersion: rbac.authorization.k8s.io/v1
                kind: RoleBinding
                name: edit-{{ element }}
                namespace: "{{ request.object.metadata.name }}"
                data:
                  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: edit}
                  subjects: [{kind: Group, name: "{{ element }}"}]
        - name: quota
          match:
            any: [{resources: {kinds: [Namespace]}}]
          context:
            - {name: limits, configMap: {namespace: platform, name: limits}}
            - {name: size, variable: {jmesPath: request.object.metadata.labels.size, default: small}}
          generate:
            kind: ResourceQuota
            name: quota
            namespace: "{{ request.object.metadata.name }}"
            data:
              spec: {hard: {pods: "{{ limits.data.{{ size }} }}"}}
        - name: owner
          match:
            any: [{resources: {kinds: [Namespace]}}]
          validate:
            pattern: {metadata: {labels: {owner: "?*"}}}
    status: {ready: true}
  - apiVersion: kyverno.io/v1
    kind: ClusterPolicy
    metadata: {name: shared}
    spec:
      rules:
        - name: secrets
          match:
            any: [{resources: {kinds: [Namespace]}}]
          generate:
            synchronize: true
            namespace: "{{ request.object.metadata.name }}"
            cloneList: {namespace: platform, kinds: [v1/Secret], selector: {matchLabels: {share: all}}}
  - apiVersion: kyverno.io/v1
    kind: Policy
    metadata: {name: local, namespace: shop}
