# A cluster on EC2. docs/reference.md describes each field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: shop
spec:
  store: s3://amzn-s3-demo-bucket # replace this with a bucket that `planner store create` has made
  provider:
    aws:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b, eu-west-1c]
      topology: private
      clusterAutoscaler: true # sizes the group general between its min and max
  network:
    cidr: 10.20.0.0/16
    cni: cilium
    apiAccess: [203.0.113.0/24] # replace this with the addresses where planner and kubectl run
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
      count: 3
      machineType: m7i.large
    - name: general
      min: 3
      max: 12
      machineType: m7i.xlarge
    - name: burst
      manager: karpenter
      machineTypes: [c7i.xlarge, m7i.xlarge]
      taints: ["burst=true:NoSchedule"]
