apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: clusterpolicies.kyverno.io}
spec:
  group: kyverno.io
  scope: Cluster
  names: {kind: ClusterPolicy, plural: clusterpolicies}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
{apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {env: dev}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: search, labels: {env: dev}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {env: dev}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: blog}, spec: {hard: {pods: "50", cpu: "4"}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: shop}, spec: {hard: {pods: "20", cpu: "4"}}}
