apiVersion: v1
kind: Secret
metadata: {name: {{ .Release.Name }} }
stringData: {password: {{ .Values.auth.password | quote }}, session-key: {{ randAlphaNum 32 }} }
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ .Release.Name }} }
data:
  kubernetes: {{ .Capabilities.KubeVersion.Version }}
  checksum: {{ .Values.auth.password | sha256sum | quote }}
