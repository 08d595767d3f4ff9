# A kubeadm cluster on EC2. `planner schema -o markdown` describes every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: dev
spec:
  store: s3://amzn-s3-demo-bucket # replace this with a bucket of your own, which holds the cluster's keys
  provider:
    aws:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b, eu-west-1c] # each gets a private subnet for machines, and a NAT gateway
  network:
    apiAccess: [203.0.113.0/24] # replace this with the addresses where planner and kubectl run
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
      count: 3 # 1 costs less, but the API then pauses while that machine is replaced
      machineType: m7i.large
    - name: workers
      count: 2
      machineType: m7i.large
