apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-secrets
  labels:
    {{- include "planner.labels" . | nindent 4 }}
rules:
  # It reads the Secrets that a resource names, and can list none.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [get]
{{- /* The empty name stands for every namespace. */}}
{{- range $namespace := .Values.rbac.secretNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ empty $namespace | ternary "ClusterRoleBinding" "RoleBinding" }}
metadata:
  name: {{ $.Release.Name }}-secrets
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels:
    {{- include "planner.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $.Release.Name }}-secrets}
{{ include "planner.subjects" $ }}
{{- end }}
