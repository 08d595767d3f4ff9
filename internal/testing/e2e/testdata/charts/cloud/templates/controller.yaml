apiVersion: apps/v1
kind: DaemonSet
metadata: {name: cloud}
spec:
  selector: {matchLabels: {app: cloud}}
  template:
    metadata: {labels: {app: cloud}}
    spec:
      hostNetwork: true
      tolerations: [{operator: Exists}]
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      volumes: [{name: host, hostPath: {path: /}}]
      containers:
        - name: cloud
          image: localhost/busybox:test
          volumeMounts: [{name: host, mountPath: /host}]
          command:
            - sh
            - -c
            - |
              while sleep 2; do
                chroot /host kubectl --kubeconfig /etc/kubernetes/admin.conf taint nodes --all node.cloudprovider.kubernetes.io/uninitialized-
              done
