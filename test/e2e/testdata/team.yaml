# What a team applies in one go: a namespace, and a Deployment with no limits of its own.
apiVersion: v1
kind: Namespace
metadata:
  name: ${name}
  labels: {nsonboard.dev/enabled: "true", test.example.com/e2e: team}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: app, namespace: "${name}"}
spec:
  selector: {matchLabels: {app: app}}
  template:
    metadata: {labels: {app: app}}
    spec:
      containers: [{name: app, image: "${workload}"}]
