apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels:
    nsonboard.dev/enabled: "true"
    example.com/size: large
---
apiVersion: v1
kind: Namespace
metadata:
  name: blog
  labels:
    nsonboard.dev/enabled: "True"
---
apiVersion: v1
kind: Namespace
metadata:
  name: scratch
