apiVersion: planner/v1
kind: Cluster
extends: ../base/cluster.yaml
metadata: {name: shop-prod}
spec:
  store: s3://amzn-s3-demo-bucket
  deletionProtection: true
  provider: {aws: {region: eu-west-1, zones: [eu-west-1a, eu-west-1b, eu-west-1c]}}
  network: {apiAccess: [203.0.113.0/24]}
  nodeGroups:
    - {name: control, count: 3, machineType: m7i.large}
    - {name: workers, count: 6, machineType: m7i.xlarge}
  addons: [{name: report, values: {image: "registry.example.com/shop:1.4.0"}}]
  manifests: [{path: ../base/app, remove: true}, {path: app, namespace: shop}]
