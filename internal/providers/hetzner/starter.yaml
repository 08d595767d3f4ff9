# A kubeadm cluster on Hetzner Cloud. `planner schema -o markdown` describes every field.
apiVersion: planner/v1
kind: Cluster
metadata:
  name: dev
spec:
  # The store, which holds the cluster's keys, is a folder on this host. A team needs a bucket on any S3-compatible service:
  # store: s3://BUCKET
  provider:
    hetzner:
      location: fsn1
      # The cluster's controllers get your HCLOUD_TOKEN, unless they have their own:
      # controllerToken: {fromEnv: CLUSTER_HCLOUD_TOKEN}
  network:
    apiAccess: [203.0.113.0/24] # replace this with the addresses where planner and kubectl run
    sshAccess: [203.0.113.0/24] # replace this with the addresses where planner runs
  kubernetes:
    version: 1.34.3
  nodeGroups:
    - name: control
      role: control-plane
      count: 3 # 1 costs less, but the cluster is then down while that server is
      machineType: cx23
    - name: workers
      count: 2
      machineType: cx33
