# What is older than the policy.
{apiVersion: v1, kind: Namespace, metadata: {name: blog, labels: {env: dev}}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: search, labels: {env: dev}}}
---
{apiVersion: v1, kind: ResourceQuota, metadata: {name: quota, namespace: blog}, spec: {hard: {pods: "50", cpu: "4"}}}
