apiVersion: v1
kind: Namespace
metadata:
  name: shop
  labels: {nsonboard.dev/enabled: "true"}
