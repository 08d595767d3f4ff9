# A cluster on EKS. `planner schema -o markdown` describes every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: dev
spec:
  # The store is a folder on this host. A team needs a bucket, which `planner store create` makes:
  # store: s3://BUCKET
  provider:
    eks:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b] # each gets a private subnet for machines, and a NAT gateway
      logging: {types: [audit], retentionDays: 30}
  network:
    apiAccess: [203.0.113.0/24] # replace this with the addresses where planner and kubectl run
  kubernetes:
    version: "1.34"
  nodeGroups:
    - name: workers # EKS manages this group
      count: 2
      machineType: m7i.large
