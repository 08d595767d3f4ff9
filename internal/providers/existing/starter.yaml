# The contents of a cluster that something else has made. `planner schema -o markdown` describes every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: dev
spec:
  provider:
    existing:
      context: your-context # replace this with one of `kubectl config get-contexts`, so that planner never takes the current one
  # addons:
  #   - {name: podinfo, namespace: web, chart: "oci://registry.example/charts/podinfo", version: 6.9.2}
---
# Every other document is an object for the cluster.
apiVersion: v1
kind: Namespace
metadata:
  name: web
