# Objects, a chart and Flux, in a cluster that something else provisioned.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: shop
spec:
  provider:
    existing:
      context: shop # in the usual kubeconfig
  addons:
    - name: podinfo
      namespace: web
      chart: oci://registry.example/charts/podinfo
      version: 6.9.2
      values:
        replicaCount: 2
  flux:
    source:
      git:
        url: https://git.example/fleet
    paths:
      - ./infrastructure
      - path: ./clusters/$(cluster)
        dependsOn: [infrastructure]
---
apiVersion: v1
kind: Namespace
metadata:
  name: web
