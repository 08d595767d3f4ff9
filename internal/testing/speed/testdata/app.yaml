---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: NAME
  namespace: SPACE
  labels:
    app.kubernetes.io/name: NAME
automountServiceAccountToken: false
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: NAME
  namespace: SPACE
  labels:
    app.kubernetes.io/name: NAME
data:
  LOG_LEVEL: info
  settings.yaml: |
    listen: ":8080"
    database: {host: db.SPACE, pool: 20}
    features: [search, checkout]
---
apiVersion: v1
kind: Secret
metadata:
  name: NAME
  namespace: SPACE
  labels:
    app.kubernetes.io/name: NAME
type: Opaque
stringData:
  password: not-a-real-one-for-NAME
---
apiVersion: v1
kind: Service
metadata:
  name: NAME
  namespace: SPACE
  labels:
    app.kubernetes.io/name: NAME
spec:
  selector:
    app.kubernetes.io/name: NAME
  ports:
    - name: http
      port: 80
      targetPort: http
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: NAME
  namespace: SPACE
  labels:
    app.kubernetes.io/name: NAME
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/name: NAME
  template:
    metadata:
      labels:
        app.kubernetes.io/name: NAME
    spec:
      serviceAccountName: NAME
      securityContext:
        runAsNonRoot: true
      volumes:
        - name: settings
          configMap:
            name: NAME
        - name: scratch
          emptyDir: {}
      containers:
        - name: app
          image: registry.example/NAME:1.4.2
          args: [serve, --settings=/etc/app/settings.yaml]
          ports:
            - name: http
              containerPort: 8080
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: PASSWORD
              valueFrom:
                secretKeyRef:
                  name: NAME
                  key: password
          volumeMounts:
            - name: settings
              mountPath: /etc/app
              readOnly: true
            - name: scratch
              mountPath: /tmp
          readinessProbe:
            httpGet:
              path: /ready
              port: http
          resources:
            requests:
              cpu: 100m
              memory: 128Mi
            limits:
              cpu: 1
              memory: 0.5Gi
