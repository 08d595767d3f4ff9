apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  selector:
    matchLabels: {app: shop}
  strategy:
    type: Recreate # Only one pod at a time may have the volume.
  template:
    metadata:
      labels: {app: shop}
    spec:
      terminationGracePeriodSeconds: 1
      securityContext: {runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: shop
          image: localhost/shop:dev
          command: [httpd, -f, -p, "8000", -h, /www]
          envFrom:
            - configMapRef: {name: shop}
          volumeMounts:
            - {name: orders, mountPath: /data}
      volumes:
        - name: orders
          persistentVolumeClaim: {claimName: orders}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: orders
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  type: LoadBalancer
  selector: {app: shop}
  ports:
    - {port: 8080, targetPort: 8000}
