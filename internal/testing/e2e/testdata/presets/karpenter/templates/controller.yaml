apiVersion: apps/v1
kind: Deployment
metadata: {name: karpenter}
spec:
  replicas: {{ .Values.replicas | default 1 }}
  selector: {matchLabels: {app: karpenter}}
  template:
    metadata: {labels: {app: karpenter}}
    spec:
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      {{- end }}
      nodeSelector: {{ toJson (.Values.nodeSelector | default dict) }}
      tolerations: {{ toJson (.Values.tolerations | default list) }}
      volumes: {{ toJson (.Values.extraVolumes | default list) }}
      containers:
        - name: controller
          image: localhost/karpenter:test
          volumeMounts: {{ toJson (.Values.controller.extraVolumeMounts | default list) }}
          env:
            - {name: FEATURE_GATES, value: "StaticCapacity={{ .Values.settings.featureGates.staticCapacity }}"}
            {{- with .Values.settings.clusterEndpoint }}
            - {name: CLUSTER_ENDPOINT, value: {{ quote . }}}
            {{- end }}
            {{- with .Values.settings.interruptionQueue }}
            - {name: INTERRUPTION_QUEUE, value: {{ quote . }}}
            {{- end }}
            {{- range .Values.controller.env }}
            - {{ toJson . }}
            {{- end }}
