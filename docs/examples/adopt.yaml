# Takes over a NetworkPolicy that another tool made, in place. Adopted objects are never deleted.
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: network}
spec:
  resources:
    - adopt: true
      manifest:
        apiVersion: networking.k8s.io/v1
        kind: NetworkPolicy
        metadata: {name: default-deny}
        spec: {podSelector: {}, policyTypes: [Ingress], ingress: []}
