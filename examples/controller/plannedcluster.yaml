# The ConfigMap shop holds the files of the folder shop, and the Secret shop holds a kubeconfig.
apiVersion: planner.planner.github.io/v1
kind: PlannedCluster
metadata:
  name: shop
spec:
  sourceRef: {kind: ConfigMap, name: shop}
  interval: 10s
  credentials:
    secretRefs: [{name: shop}]
