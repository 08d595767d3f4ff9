# A cluster on this Linux machine. `planner schema -o markdown` describes every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: dev
spec:
  provider:
    local:
      egress: true # lets the machines download Kubernetes and pull images
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
    - name: workers
      count: 2
