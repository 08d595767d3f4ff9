apiVersion: apps/v1
kind: DaemonSet
metadata: {name: network}
spec:
  selector: {matchLabels: {app: network}}
  template:
    metadata: {labels: {app: network}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      volumes: [{name: host, hostPath: {path: /etc/cni/net.d}}]
      containers:
        - name: network
          image: localhost/busybox:test
          volumeMounts: [{name: host, mountPath: /host}]
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: status.hostIP}}}]
          command:
            - sh
            - -c
            - |
              subnet=$(echo {{ .Values.podCidr }} | cut -d. -f1-2).${NODE##*.}.0/24
              cat >/host/new <<END
              {"cniVersion": "1.0.0", "name": "addon", "plugins": [{"type": "ptp", "ipam": {"type": "host-local", "subnet": "$subnet", "routes": [{"dst": "0.0.0.0/0"}]}}]}
              END
              mv /host/new /host/10-addon.conflist
              exec sleep 86400
