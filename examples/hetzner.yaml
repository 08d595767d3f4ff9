# Nineteen servers in Falkenstein. docs/reference.md has every field. planner reads its API token from HCLOUD_TOKEN.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: edge
spec:
  store: s3://amzn-s3-demo-bucket # replace this with a bucket that `planner store create` has made
  provider:
    hetzner:
      location: fsn1
      os: debian
      communication: internal
      endpoint: public
  network:
    cidr: 10.30.0.0/16
    apiAccess: [203.0.113.0/24] # replace these two with the addresses where planner runs
    sshAccess: [203.0.113.0/24]
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - {name: control, role: control-plane, count: 3, machineType: cx23}
    - {name: web, count: 2, machineType: cx33}
    - {name: batch, count: 2, machineType: cx43}
    - {name: arm, count: 12, machineType: cax21}
