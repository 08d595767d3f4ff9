apiVersion: planner/v1
kind: Cluster
metadata:
  name: everything
spec:
  store: ./store
  deletionProtection: true
  provider:
    local:
      apiPort: 16443
      ports:
        - {hostPort: 8080, nodePort: 30080}
        - {hostPort: 5353, protocol: UDP, group: batch}
      preloadImages: [app.tar]
  network:
    cidr: 192.168.50.0/24
    podCIDR: 172.20.0.0/16
    serviceCIDR: 172.21.0.0/20
    cni: none
  kubernetes:
    version: v1.33.4
    encryptSecrets: true
    apiServer:
      args: {event-ttl: 2h}
      certificateNames: [api.example, 203.0.113.7]
      oidc: {issuerURL: "https://login.example", clientID: kubernetes, groupsClaim: groups}
      audit: {}
    etcd:
      args: {quota-backend-bytes: 4000000000}
  registryMirrors:
    docker.io: [https://mirror.example]
  assets:
    mirrors: [https://mirror.example/k8s]
  nodeGroups:
    - name: control
      role: control-plane
      count: 3
    - name: spare
      count: 0
    - name: batch
      labels: {node-role.kubernetes.io/batch: "", version: 1.30}
      taints: ["dedicated=batch:NoSchedule"]
      kubelet:
        imageGCLowThresholdPercent: 0
        evictionHard: {memory.available: 200Mi}
      userData:
        - name: early
          type: text/cloud-boothook
          content: |
            #!/bin/sh
            echo --planner-boundary
        - name: packages
          type: text/cloud-config
          content: |
            packages: [jq]
        - name: greeting
          content: "#!/bin/sh\necho 'grüße \e[2J'\n"
