apiVersion: planner/v1
kind: Cluster
extends: ../base/cluster.yaml
metadata:
  name: shop-dev
spec:
  provider:
    local:
      egress: false
  addons:
    - name: report
      values: {schedule: "*/10 * * * *"}
