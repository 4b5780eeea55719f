apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: unknown-field}
spec:
  resources:
    - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
      adpot: true
---
apiVersion: nsonboard.dev/v1alpha1
kind: Component
metadata: {name: wrong-type}
spec:
  resources:
    - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
    - manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: b}}
      adopt: "true"
  rollout:
    pause: soon
---
apiVersion: v1
kind: List
items:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: unquoted
      labels:
        nsonboard.dev/enabled: true
  - apiVersion: nsonboard.dev/v1alpha1
    kind: Component
    metadata: {name: bad-expression}
    spec:
      resources:
        - manifest:
            apiVersion: v1
            kind: ConfigMap
            metadata: {name: a}
            data:
              a.b: ${params.size}
        - manifest: {apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {token: 'hush${'}}
---
apiVersion: nsonboard.dev/v1alpha1
kind: Componnet
---
apiVersion: v1
kind: Namespace
metadata:
  name: twice
  name: again
---
apiVersion: v1
kind: Namespace
metadata:
  name: indented
   labels: {}
---
apiVersion: v1
kind: Namespace
metadata: {name: misspelt, lables: {}}
---
apiVersion: v1
kind: Namespace
metadata: {name: misspelt}
---
name: no kind
