# The demo cluster with the controller in it. `make demo-controller` loads the image, and applies this.
apiVersion: planner/v1
kind: Cluster
extends: ../local.yaml
spec:
  addons:
    - name: planner
      namespace: planner-system
      chart: ../../charts/planner
---
apiVersion: v1
kind: Namespace
metadata:
  name: planner-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
