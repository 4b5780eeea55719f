apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata: {name: quota}
spec:
  rules:
    - name: quota
      match: {any: [{resources: {kinds: [Namespace]}}]}
      generate:
        apiVersion: v1
        kind: ResourceQuota
        name: quota
        namespace: "{{request.object.metadata.name}}"
        synchronize: true
        data: {spec: {hard: {pods: "20", cpu: 4000m}}}
