# AWS runs the control plane, and the node groups. docs/reference.md has every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: shop
spec:
  provider:
    eks:
      region: eu-west-1
      zones: [eu-west-1a, eu-west-1b]
      logging: {types: [audit], retentionDays: 30}
      # To let in more than whoever makes the cluster, name a role of your own:
      # access:
      #   entries:
      #     - {principal: "arn:aws:iam::111122223333:role/ci", policies: [AmazonEKSClusterAdminPolicy]}
      serviceAccounts:
        - {namespace: dns, name: external-dns, wellKnown: [externalDNS]}
  network:
    apiAccess: [0.0.0.0/0] # narrow this to the addresses that you and your CI come from
  kubernetes:
    version: "1.34"
  nodeGroups:
    - name: general
      min: 2
      max: 6 # the limit for an autoscaler that you install; without one the group stays at min
      machineTypes: [m7i.large, m6i.large]
