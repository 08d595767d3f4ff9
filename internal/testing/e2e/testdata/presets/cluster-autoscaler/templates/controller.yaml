apiVersion: apps/v1
kind: Deployment
metadata: {name: cluster-autoscaler-aws-cluster-autoscaler}
spec:
  replicas: 1
  {{- with .Values.updateStrategy }}
  strategy: {{ toJson . }}
  {{- end }}
  selector: {matchLabels: {app: autoscaler}}
  template:
    metadata: {labels: {app: autoscaler}}
    spec:
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: controller
          image: localhost/autoscaler:{{ .Values.image.tag }}
