apiVersion: apps/v1
kind: Deployment
metadata: {name: ebs-csi-controller}
spec:
  {{- with .Values.controller }}
  replicas: {{ .replicaCount }}
  selector: {matchLabels: {app: ebs}}
  template:
    metadata: {labels: {app: ebs}}
    spec:
      nodeSelector: {{ toJson .nodeSelector }}
      tolerations: {{ toJson .tolerations }}
      volumes: {{ toJson (.volumes | default list) }}
      containers:
        - name: controller
          image: localhost/ebs:test
          args:
            {{- range $key, $value := .extraVolumeTags }}
            - {{ printf "--tag=%s=%s" $key $value | quote }}
            {{- end }}
          env: {{ toJson (.env | default list) }}
          volumeMounts: {{ toJson (.volumeMounts | default list) }}
  {{- end }}
