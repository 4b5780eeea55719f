# kubectl 1.30 takes a file that starts with a brace for JSON.
{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota}, spec: {hard: {services: "5"}}}
---
{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: scripts}, data: {run: "echo ${HOME}"}}
---
{apiVersion: v1, kind: Service, metadata: {name: api}, spec: {type: NodePort, selector: {app: api}, ports: [{port: 80}]}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  replicas: 0
  selector: {matchLabels: {app: api}}
  template:
    metadata: {labels: {app: api}}
    spec: {containers: [{name: api, image: "example.com/api:1"}]}
