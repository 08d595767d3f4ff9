# What the demo's controller keeps true. Its login is the kubeconfig in the resource's Secret.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: shop
spec:
  provider:
    existing: {context: demo}
---
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: settings
  namespace: shop
data:
  greeting: Welcome
