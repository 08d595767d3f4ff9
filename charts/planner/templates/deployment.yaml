{{- $shardLabel := "planner.planner.github.io/shard" }}
{{- /* The main Deployment is the shard with no name. It takes what no other does, so a mistyped label leaves no cluster unwatched. */}}
{{- range $shard := prepend (.Values.shards | default list) "" }}
{{- with $ }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ list .Release.Name $shard | compact | join "-" | quote }}
  namespace: {{ quote .Release.Namespace }}
  labels:
    {{- include "planner.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  selector:
    matchLabels:
      {{- include "planner.podLabels" . | nindent 6 }}
      {{ $shardLabel }}: {{ quote $shard }}
  template:
    metadata:
      labels:
        {{- include "planner.podLabels" . | nindent 8 }}
        {{ $shardLabel }}: {{ quote $shard }}
      {{- with .Values.podAnnotations }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote .Release.Name }}
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ int .Values.terminationGracePeriodSeconds }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: {{ include "planner.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - controller
            # Even a single replica needs this, because an update runs the old pod and the new one side by side.
            - --leader-elect
            - --leader-election-namespace={{ .Release.Namespace }}
            - --log-level={{ .Values.logLevel }}
            {{- if $shard }}
            - --watch-label-selector={{ $shardLabel }}={{ $shard }}
            {{- else if .Values.shards }}
            - --watch-label-selector={{ $shardLabel }} notin ({{ .Values.shards | sortAlpha | join "," }})
            {{- end }}
            {{- with .Values.concurrentPlans }}
            - --concurrent-plans={{ int . }}
            {{- end }}
            {{- with .Values.concurrentApplies }}
            - --concurrent-applies={{ int . }}
            {{- end }}
            {{- with .Values.planTimeout }}
            - --plan-timeout={{ . }}
            {{- end }}
            {{- range $namespace, $roles := .Values.allowedRoles }}
            {{- range $roles }}
            - {{ printf "--allow-role=%s=%s" $namespace . | quote }}
            {{- end }}
            {{- end }}
            {{- if .Values.assetsVolume }}
            - --assets=/assets
            {{- end }}
          env:
            # Helm writes a repository's index under the home folder, and only /tmp can be written.
            - {name: HOME, value: /tmp}
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef: {resource: limits.memory, divisor: "1"}
            {{- with .Values.env }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
          # A restart cuts every apply short, so a pod that is only busy gets a minute.
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.assetsVolume }}
            - {name: assets, mountPath: /assets, readOnly: true}
            {{- end }}
      volumes:
        - name: tmp
          emptyDir: {}
        {{- with .Values.assetsVolume }}
        - name: assets
          {{- toYaml . | nindent 10 }}
        {{- end }}
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "planner.podLabels" . | nindent 14 }}
              {{ $shardLabel }}: {{ quote $shard }}
      {{- range $field := list "imagePullSecrets" "priorityClassName" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
{{- end }}
