apiVersion: apps/v1
kind: DaemonSet
metadata: {name: aws-cloud-controller-manager}
spec:
  selector: {matchLabels: {app: cloud-controller}}
  template:
    metadata: {labels: {app: cloud-controller}}
    spec:
      hostNetwork: {{ .Values.hostNetworking }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: controller
          image: localhost/cloud-controller:{{ .Values.image.tag }}
          args: {{ toJson .Values.args }}
