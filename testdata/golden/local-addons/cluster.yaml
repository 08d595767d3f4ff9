apiVersion: planner/v1
kind: Cluster
metadata: {name: edge}
spec:
  provider:
    local: {}
  kubernetes: {version: 1.34.3}
  network: {cni: flannel, podCIDR: 172.20.0.0/16}
  nodeGroups:
    - {name: control, role: control-plane}
    - {name: workers}
  addons:
    - name: flannel
      values: {flannel: {backend: host-gw}}
    - name: web
      chart: ./web
      secretValues: {auth.password: {fromEnv: WEB_PASSWORD}}
  flux:
    source:
      bucket: {name: fleet, endpoint: store.example}
      secretRef: store-login
    paths: ["./$(cluster)/v$(version)"]
