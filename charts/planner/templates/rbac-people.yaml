apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-viewer
  labels:
    {{- include "planner.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
    {{- end }}
rules:
  - apiGroups: [planner.planner.github.io]
    resources: [plannedclusters]
    verbs: [get, list, watch]
---
# An editor approves plans, and uses the roles that are allowed for the namespace. That is more than `edit` implies, so only `admin` gets it.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ .Release.Name }}-editor
  labels:
    {{- include "planner.labels" . | nindent 4 }}
    {{- if .Values.rbac.aggregate }}
    rbac.authorization.k8s.io/aggregate-to-admin: "true"
    {{- end }}
rules:
  - apiGroups: [planner.planner.github.io]
    resources: [plannedclusters]
    verbs: [get, list, watch, create, update, patch, delete, deletecollection]
