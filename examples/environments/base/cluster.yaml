# What every environment shares. It has no name and no provider, so it is not a cluster by itself.
apiVersion: planner/v1
kind: Cluster
spec:
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
    - name: workers
      count: 2
  addons:
    - name: report
      namespace: shop
      chart: ./report
      valuesFiles: [report-values.yaml]
  manifests:
    - {path: app, namespace: shop}
