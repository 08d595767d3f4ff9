{{- define "planner.labels" -}}
app.kubernetes.io/name: planner
app.kubernetes.io/instance: {{ quote .Release.Name }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "planner.podLabels" -}}
app.kubernetes.io/name: planner
app.kubernetes.io/instance: {{ quote .Release.Name }}
{{- end }}

{{- define "planner.image" -}}
{{- if .Values.image.digest -}}
{{ .Values.image.repository }}@{{ .Values.image.digest }}
{{- else -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end -}}
{{- end }}

{{- define "planner.subjects" -}}
subjects:
  - kind: ServiceAccount
    name: {{ quote .Release.Name }}
    namespace: {{ quote .Release.Namespace }}
{{- end }}
