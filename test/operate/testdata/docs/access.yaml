apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: access}
spec:
  rollout:
    waves: [{size: 1}, {size: 25%}]
  resources:
    - manifest:
        apiVersion: v1
        kind: ServiceAccount
        metadata: {name: deployer, labels: {owner: '${ns.labels.owner}'}}
